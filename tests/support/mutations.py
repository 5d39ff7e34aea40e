"""Random edits of a valid file, for tests that a parser gives a result or a message."""

from hypothesis import strategies as st

_TOKENS = [
    *(bytes([byte]) for byte in b'",;\t\r\n<>{}[]=.-019\\/~\x00\xff'),
    *(b"nan", b"1e400", b"\\ud800", b"../", b"s3://"),
]
_insertions = st.sampled_from(_TOKENS) | st.binary(max_size=3)
mutations = st.lists(
    st.tuples(st.integers(0, 200), st.integers(0, 4), _insertions), min_size=1, max_size=3
)


def apply_mutations(content, edits):
    for offset, deleted_count, insertion in edits:
        offset %= len(content) + 1
        content = content[:offset] + insertion + content[offset + deleted_count :]
    return content
