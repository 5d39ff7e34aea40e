"""The model directory, ONNX export and runtimes."""
