"""One test for each fault that the fuzzer found."""

from helpers import BANNER, PROVIDER, data


def test_stray_text_after_a_relayed_header_line(log):
    text = f"{BANNER}{PROVIDER}GET /a HTTP/1.1\n{PROVIDER}Host: api.acme.example\nstray words\n"
    assert [e["url"] for e in data("http", log(text))["exchanges"]] == ["https://api.acme.example/a"]
