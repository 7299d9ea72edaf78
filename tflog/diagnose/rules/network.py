"""The API was not reached, or something else answered."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Step, counted

# What happened, as the error words it and as we do, and what to check.
_FAULTS = [
    (
        "no such host|name resolution|server misbehaving",
        "could not be resolved",
        "Check the spelling of {host}, the region in it, and DNS on this machine.",
    ),
    (
        "refused",
        "refused the connection",
        "Check that {host} is the right endpoint and that the service is listening there.",
    ),
    (
        "reset|broken pipe|forcibly closed|eof|connection lost|closed idle",
        "dropped the connection",
        "Run again. If it recurs, look at proxies, VPNs and firewalls between this machine and {host}.",
    ),
    (
        "",
        "could not be reached",
        "Check the route from this machine to {host}: proxy settings, VPN, firewall and private endpoints.",
    ),
]


def _host(case: Case) -> str:
    return case.find(r'https?://(?:[^/@\s"]*@)?([^/\s"?]+)', r"lookup ([\w.-]+)", r"dial tcp (\S+?):? ") or "the API"


@kind("network-error", "Network", "environment")
def network_error(case: Case) -> Finding | None:
    """A connection could not be made, or broke: DNS, a refusal, a reset or no route.

    The finding names the host. A refusal from localhost usually means that the provider was given no endpoint.
    """
    if not case.means("network-error"):
        return None
    host = _host(case)
    _, fault, advice = next(row for row in _FAULTS if re.search(row[0], case.own_words))
    unanswered = [exchange for exchange in case.calls if not exchange.response]
    story = f"The provider got no answer from {host}" + (
        f" in {counted(len(unanswered), 'attempt')}." if len(unanswered) > 1 else "."
    )
    unconfigured = re.fullmatch(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::80(?:80)?)?", host)
    if unconfigured:
        story += (
            " That is a provider's fallback when it has no endpoint, so it is probably not configured (an inference)."
        )
        advice = (
            "Give the provider its endpoint and credentials. If they come from a resource that does not exist yet, "
            "create that first."
        )
    return case.finding(
        "network-error",
        f"{case.doing} failed: {host} {fault}",
        story,
        look_at="configuration" if unconfigured else "",
        exchanges=unanswered[-1:],
        facts={"host": host},
        signature=fault,
        steps=[Step(advice.replace("{host}", host))],
    )


@kind("tls-error", "Network", "environment")
def tls_error(case: Case) -> Finding | None:
    """The server's certificate was not trusted, had expired or was for another name."""
    if not case.means("tls-error"):
        return None
    host = _host(case)
    if "unknown authority" in case.text or "not trusted" in case.text:
        fault = "is not trusted"
        story = (
            "It is signed by an authority that this machine does not know: a private CA, or a proxy that inspects TLS."
        )
        advice = (
            "Add that authority's certificate to the system's trust store (on Linux, SSL_CERT_FILE also works) or to "
            "the provider's CA setting."
        )
    elif "expired" in case.text or "not yet valid" in case.text:
        fault, story = "is out of date", "Either it has expired, or this machine's clock is wrong."
        advice = "Check this machine's clock; if it is right, have the certificate renewed."
    else:
        fault, story = "was not accepted", "The TLS handshake failed before any request was sent."
        advice = "Check that the endpoint's name, port and scheme are the ones that the server's certificate is for."
    return case.finding(
        "tls-error",
        f"the certificate of {host} {fault}",
        story,
        facts={"host": host},
        signature=fault,
        exchanges=[],
        steps=[Step(advice, warning="Do not turn verification off: the credentials would go to whoever answers.")],
    )


@kind("bad-response", "Network", "environment")
def bad_response(case: Case) -> Finding | None:
    """The answer could not be decoded: typically the HTML page of a proxy or a login in place of the API's JSON."""
    reply = case.reply
    page = bool(reply and reply.error and reply.error.is_page and (reply.status or 0) < 500 and reply.status != 404)
    if not case.means("bad-response") and not page:
        return None
    if page or "'<'" in case.text or "proxy authentication" in case.own_words:
        host = reply.url_parts[0] if reply else _host(case)
        story = (
            "An HTML page came back where the provider expected the API's data. "
            "A proxy, a firewall or a login page probably answered in its place."
        )
        steps = [
            Step(
                f"Read the page, then let {host} through that proxy or correct the endpoint. "
                "Check HTTPS_PROXY and NO_PROXY."
            )
        ]
        return case.finding(
            "bad-response",
            f"{case.doing} got a web page, not an API response",
            story,
            steps=steps,
            signature="page",
            confidence="high" if case.means("bad-response") else "medium",
        )
    steps = [
        Step("Upgrade the provider, as the API may have changed; if it still fails, report it there with the response.")
    ]
    return case.finding(
        "bad-response",
        f"{case.doing} got a response that the provider could not decode",
        "The body was cut off, or has another shape than the provider expects.",
        look_at="provider or API",
        exchanges=case.calls[-1:],
        steps=steps,
        signature="undecodable",
        confidence="medium",
    )
