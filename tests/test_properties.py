from unittest import mock

from helpers import EXAMPLES, causes, data, invoke, last_run, tflog
from hypothesis import given
from hypothesis import strategies as st

from tflog import limits

TEXTS = {path.name: path.read_text("utf-8") for path in sorted(EXAMPLES.iterdir()) if path.suffix != ".md"}
LINES = sorted({line for text in TEXTS.values() for line in text.splitlines()})
names = st.sampled_from(list(TEXTS))
fragments = st.builds(
    lambda line, start, end: line[start:end],
    st.sampled_from(LINES),
    st.just(0) | st.integers(0, 90),
    st.none() | st.integers(0, 300),
)
jumbles = st.lists(fragments | st.text(max_size=20), max_size=40).map(
    lambda lines: "\n".join(lines).encode(errors="replace")
)


def summary(path):
    run = last_run(path)
    return run["outcome"], run["http_requests"], [(c["title"], [s["line"] for s in c["evidence"]]) for c in causes(run)]


@given(content=st.binary() | jumbles, command=st.sampled_from(["explain", "http", "timeline", "stats", "redact"]))
def test_no_input_raises(content, command, log):
    assert invoke(command, log(content)).exit_code in (0, 2)


@given(name=names.filter(lambda name: name.endswith(".log")), share=st.floats(0, 1))
def test_any_prefix_of_a_log_is_analysed_and_every_cited_line_exists(name, share, log):
    text = TEXTS[name][: max(TEXTS[name].index("\n"), int(len(TEXTS[name]) * share))]
    for run in data("explain", log(text))["runs"]:
        assert causes(run) or run["outcome"] != "failed"
        for span in (span for finding in run["findings"] for span in finding["evidence"]):
            assert 1 <= span["line"] <= span["end_line"] <= len(text.splitlines())


@given(name=names, size=st.integers(1, 20_000))
def test_the_block_size_does_not_matter(name, size):
    with mock.patch.object(limits, "BLOCK_BYTES", size):
        small = summary(EXAMPLES / name), tflog("redact", EXAMPLES / name)
    assert small == (summary(EXAMPLES / name), tflog("redact", EXAMPLES / name))


@given(
    name=names,
    ending=st.sampled_from(["\n", "\r\n"]),
    prefix=st.from_regex(r"(\[[a-z]{2,6}\] |[A-Z]{2,4}-# |#:#:# |> |step # \| ){0,3}", fullmatch=True),
)
def test_line_endings_and_prefixes_do_not_matter(name, ending, prefix, log):
    lines = TEXTS[name].removesuffix("\n").split("\n")
    assert summary(
        log("".join(prefix.replace("#", str(n)) + line + ending for n, line in enumerate(lines)))
    ) == summary(EXAMPLES / name)


@given(name=names, extra=jumbles, secret=st.text("abcXYZ0189-_/+=%\\\"' ", max_size=30))
def test_redaction_is_idempotent(name, extra, secret, log):
    once = tflog("redact", log(TEXTS[name].encode() + extra + f"\ntoken={secret}\n{secret}\n".encode()))
    assert tflog("redact", log(once)) == once
