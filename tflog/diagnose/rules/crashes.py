"""A process died or was stopped. These explain a whole run, and the errors that follow are their fallout."""

from __future__ import annotations

import re

from tflog.diagnose.case import Case
from tflog.diagnose.catalogue import kind
from tflog.diagnose.findings import Finding, Moment, Step, listed
from tflog.diagnose.moments import call_moments, start_moment
from tflog.diagnose.remote import accepted_write, import_step, returned_ids
from tflog.parse.addresses import parse_address, resource_of, vertex_name
from tflog.parse.events import Frame, Panic, Span
from tflog.timeline.model import Failure
from tflog.timeline.processes import provider_of
from tflog.timeline.run import Run

_LOST_PLUGIN = re.compile(
    r"Plugin did not respond|Request cancelled|The \S+ plugin crashed|(?:unexpected EOF|connection is shut down)$"
    r"|rpc error: code = (?:Unavailable desc = (?:transport is closing|error reading from server|connection error)"
    r"|Canceled)"
)
_STOPPED = re.compile(
    r"(?i)execution halted|operation cancell?ed|context cancell?ed|request ?cancell?ed|interrupted|signal: interrupt"
)
_CORE_FRAME = re.compile(
    r"github\.com/(?:hashicorp/terraform|opentofu/opentofu)/(?!helper|plugin|internal/logging|vendor|builtin)"
)
_LIBRARY_FRAME = re.compile(
    r"(?:runtime|reflect|panic|sync|created by)\b|.*(?:terraform-plugin-|/terraform/helper/|go-cty"
    r"|google\.golang\.org/grpc)"
)


def is_fallout(failure: Failure, cause: Finding) -> bool:
    """Whether the error only says that the plugin went away or the work was stopped."""
    return bool(_LOST_PLUGIN.match(failure.text) or (cause.kind == "interrupted" and _STOPPED.search(failure.text)))


def _victims(run: Run) -> list[Failure]:
    return [failure for failure in run.failures if _LOST_PLUGIN.match(failure.text)]


def _in_core(run: Run, panic: Panic) -> bool:
    if any(_CORE_FRAME.match(frame.function) for frame in panic.frames):
        return not panic.plugin
    return not panic.plugin and not panic.frames and bool(run.said("crash"))


def _frame_moment(panic: Panic, frame: Frame) -> Moment:
    span = Span(panic.span.text, frame.line, frame.line + bool(frame.position))
    return Moment(f"in {_short(frame)} ({frame.position.rpartition('/')[2]})", span)


def _short(frame: Frame) -> str:
    return frame.function.rpartition("/")[2]


@kind("provider-panic", "Plugin and RPC", "provider")
def provider_panic(run: Run) -> Finding | None:
    """The provider crashed with a Go panic.

    The finding gives the message and the first frame in the provider's code. The resource that caused it is the one
    whose type the stack names; the others that were in flight are bystanders, and their "Plugin did not respond"
    errors are its consequence.
    """
    victims = _victims(run)
    panics = [panic for panic in run.panics if not _in_core(run, panic) and (panic.frames or victims)]
    if run.outcome != "failed" or (not panics and not any("plugin crashed" in failure.text for failure in victims)):
        return None
    if not panics:
        steps = [Step("Ask for the whole console output: the stack trace stands just above this error.")]
        return Finding(
            "provider-panic",
            "The provider crashed",
            "The input lacks the stack trace.",
            steps=steps,
            chain=[Moment("Error: " + victims[-1].summary, victims[-1].spans[0])],
        )
    panic = max(panics, key=lambda panic: (bool(panic.frames), bool(panic.plugin)))
    own = [frame for frame in panic.frames if not _LIBRARY_FRAME.match(frame.function)]
    frame = next((frame for frame in own if "terraform-provider-" in frame.function), own[0] if own else None)
    names = [panic.plugin or "", *(s.values["binary"] for s in run.said("trace_intro")), *(f.function for f in own)]
    name, version = next(filter(None, map(provider_of, names)), ("", None))
    suspects = list(dict.fromkeys(failure.address for failure in victims if failure.address))
    suspects = suspects or [o.address for o in run.operations[-50:] if not o.completed]
    guilty = _guilty(suspects, own)
    culprit = guilty[0] if len(guilty) == 1 else None
    operation = next((o for o in reversed(run.operations) if o.address == culprit), None)
    calls = run.calls_of(operation) if operation else []
    story = f'It panicked with "{panic.message}"' + (f" in {_short(frame)}." if frame else ".")
    if culprit and len(suspects) > 1:
        story += " The stack is in this resource's code; the others were only in flight at the time."
    provider = " ".join(filter(None, [name, "provider", version or run.providers.get(name)]))
    sought = _short(frame).rpartition(".")[2] if frame else "the message"
    attach = "the last response, which may be what the code did not expect" if calls else "the resource's configuration"
    steps = [
        Step(f"Try the newest version of the provider, and search its tracker for {sought}."),
        Step(f"If it is not known, report it with the stack trace and {attach}."),
    ]
    if operation and operation.action == "create" and (write := accepted_write(calls)):
        steps.append(import_step(run, culprit, returned_ids(write)))
    return Finding(
        "provider-panic",
        f"The {provider} crashed" + (f" on {culprit}" if culprit else ""),
        story,
        culprit,
        chain=[
            *([start_moment(operation)] if operation else []),
            *call_moments(calls[-2:]),
            Moment(f"panic: {panic.message}", panic.span, panic.time),
            *([_frame_moment(panic, frame)] if frame else []),
        ],
        exchanges=calls[-1:],
        caveat=f"The stack does not tell which of {listed(guilty)} caused it." if len(guilty) > 1 else "",
        facts={"panic": panic.message}
        | ({"frame": f"{_short(frame)} {frame.position.rpartition('/')[2]}"} if frame else {}),
        signature=_short(frame) if frame else "",
        steps=steps,
    )


def _guilty(suspects: list[str], frames: list[Frame]) -> list[str]:
    """Those whose type the provider's functions and files are named after."""
    code = re.sub(r"[^a-z0-9 ]", "", " ".join(f"{_short(f)} {f.position.rpartition('/')[2]}" for f in frames).lower())

    def fit(address: str) -> tuple[bool, float, int]:
        words = parse_address(address).type.split("_")[1:] or [parse_address(address).type]
        return "".join(words) in code, sum(word in code for word in words) / len(words), len(words)

    fits = {address: fit(address) for address in suspects}
    best = max(fits.values(), default=(False, 0, 0))
    return [address for address in suspects if fits[address] == best or best[1] < 0.5]


@kind("core-panic", "Plugin and RPC", "Terraform")
def core_panic(run: Run) -> Finding | None:
    """Terraform or OpenTofu itself crashed.

    The stack decides, not the banner: Terraform 0.12 prints its crash banner for a provider's panic too.
    """
    panic = next((panic for panic in run.panics if _in_core(run, panic)), None)
    signs = run.said("vertex_panic", "crash")
    if not panic and (run.panics or not signs):
        return None
    frame = next((frame for frame in panic.frames if _CORE_FRAME.match(frame.function)), None) if panic else None
    named = [resource_of(vertex_name(statement.values["vertex"])) for statement in run.said("vertex_panic")]
    named += [
        resource_of(word)
        for word in (panic.message.split() if panic else [])
        if re.match(r"[a-z]\w*_\w+\.\w|module\.", word)
    ]
    chain = [Moment(f"{run.product} crashes", sign.span, sign.time) for sign in signs[:1]]
    if panic:
        chain += [Moment(f"panic: {panic.message}", panic.span), *([_frame_moment(panic, frame)] if frame else [])]
    return Finding(
        "core-panic",
        f"{run.product} itself crashed",
        f'It panicked with "{panic.message}"' + (f" in {_short(frame)}." if frame else ".")
        if panic
        else "The input lacks the stack trace.",
        next(filter(None, named), None),
        chain=chain,
        facts={"panic": panic.message} if panic else {},
        signature=_short(frame) if frame else "",
        steps=[
            Step(
                f"Try the newest {run.product}. If it still crashes, report it to {run.product}, not to a provider, "
                "with the stack trace."
            )
        ],
    )


@kind("provider-killed", "Plugin and RPC", "environment")
def provider_killed(run: Run) -> Finding | None:
    """A signal from outside ended the provider, with no stack trace. The usual sender is the out-of-memory killer.

    A provider that Terraform kills while shutting down is not reported.
    """
    if not run.killed or run.outcome != "failed" or run.said("interrupt") or run.panics or not _victims(run):
        return None
    process = run.killed[0]
    assert process.exit
    name = (provider_of(process.path) or ("", None))[0]
    addresses = {failure.address for failure in _victims(run) if failure.address}
    by_kill = process.error == "signal: killed"
    return Finding(
        "provider-killed",
        f"The {name} provider was killed from outside",
        f'Its process ended with "{process.error}" in the middle of its work. '
        f"It left no stack trace, and {run.product} was not stopping it.",
        addresses.pop() if len(addresses) == 1 else None,
        chain=[Moment(f"provider exits: {process.error}", process.exit, process.exited)],
        caveat="The log does not show who sent the signal."
        + (" Running out of memory is the usual reason." if by_kill else ""),
        signature=process.error,
        steps=[
            Step(
                "Look for an out-of-memory kill in the kernel log, or in the events of the container or CI job.",
                "dmesg -T | grep -i 'killed process'",
            ),
            Step(
                "If there is one, give the job more memory or lower -parallelism. "
                "If not, look at security software and job time limits."
            ),
        ],
    )


@kind("interrupted", "Plugin and RPC", "environment")
def interrupted(run: Run) -> Finding | None:
    """Ctrl-C or a signal stopped the run. The "context canceled" errors that follow are its consequence."""
    signs = run.said("interrupt")
    if not signs:
        return None
    cut_short = [f for f in run.failures if f.address and _STOPPED.search(f.text)]
    calls = [call for failure in cut_short[:3] for call in Case(run, failure).calls[-1:] if not call.response]
    waiting = [failure.address for failure in cut_short if failure.address] or [
        o.address for o in run.operations if o.shown and not o.completed
    ]
    return Finding(
        "interrupted",
        "The run was interrupted",
        f"{run.product} received Ctrl-C or a termination signal"
        + (f" while it was working on {listed(waiting)}." if waiting else "."),
        chain=[*call_moments(calls), *(Moment("interrupt", sign.span, sign.time) for sign in signs[:3])],
        exchanges=calls,
        caveat="The log does not show who sent it: a person, or a CI system that cancelled the job or timed out.",
        steps=[
            Step("Find out why it was stopped. If it seemed stuck, what it was waiting for is the thing to look into.")
        ],
    )
