"""The rules, in the order in which they are asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tflog.diagnose.case import Case
from tflog.diagnose.findings import Finding
from tflog.diagnose.rules import (
    access,
    configuration,
    contract,
    crashes,
    fallback,
    install,
    lifecycle,
    network,
    notes,
    plugin,
    provisioners,
    readback,
    replies,
    state,
    timing,
)
from tflog.timeline.run import Run

# Each may explain the whole run.
RUN_RULES: list[Callable[[Run], Finding | None]] = [
    crashes.core_panic,
    crashes.provider_panic,
    crashes.provider_killed,
    crashes.interrupted,
    timing.hang,
]

# The first that answers explains the error. Terraform's own fixed wordings come before the reading of an API's,
# and what the order of events shows comes before what the error merely says.
ERROR_RULES: list[Callable[[Case], Finding | None]] = [
    plugin.rpc_too_large,
    plugin.provider_start_failed,
    plugin.rpc_failed,
    state.state_lock,
    state.state_error,
    configuration.dependency_cycle,
    install.install_failed,
    provisioners.provisioner_failed,
    configuration.config_error,
    lifecycle.tainted,
    lifecycle.prevent_destroy,
    contract.inconsistent_final_plan,
    contract.invalid_plan,
    readback.not_found_after_create,
    contract.inconsistent_result,
    timing.dependency_not_ready,
    network.tls_error,
    network.network_error,
    network.bad_response,
    access.api_disabled,
    access.rate_limited,
    access.quota_exceeded,
    access.auth_failed,
    access.permission_denied,
    replies.already_exists,
    replies.conflict,
    replies.server_error,
    replies.operation_failed,
    replies.not_found,
    timing.timeout,
    replies.invalid_request,
    configuration.rejected_by_provider,
    fallback.unclassified,
]

NOTE_RULES: list[Callable[[Run], Iterator[Finding]]] = [
    notes.survived,
    notes.deleted_outside_terraform,
    notes.forced_replacement,
    notes.tainted_in_plan,
]
