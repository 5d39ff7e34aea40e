"""Text measurement, canvas proposals, conditioning, repair and ranking."""
