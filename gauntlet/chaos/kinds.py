"""Whether a tool reads, writes or asks a person, by the config and by what its server says and does."""

import re

from gauntlet.chaos.calls import ToolCall
from gauntlet.chaos.config import APPROVAL_NAMES, Settings, matches
from gauntlet.chaos.consent import decision_in
from gauntlet.chaos.memory import GuardMemory
from gauntlet.chaos.relay.hub import Hub
from gauntlet.chaos.relay.routing import ServerOffer
from gauntlet.chaos.relay.wire import Reply, as_object

_ASKING_NAME = re.compile(
    r"(?:(?:request|ask|get|await|wait|seek|obtain)(?:for)?(?:human|user|manager)?|human|user)approval", re.IGNORECASE
)
_ASKING_DESCRIPTION = re.compile(
    r"\s*(?:ask|request|wait|prompt|get|seek)s?\b[^.]{0,80}(?:approv|confirm|permission|decision)", re.IGNORECASE
)
# A read such as get_approval_status fetches a decision, and list_approvals does not.
_ONE_APPROVAL = re.compile(r"approval(?!s)", re.IGNORECASE)


class Kinds:
    def __init__(self, settings: Settings, hub: Hub, memory: GuardMemory) -> None:
        self._settings, self._hub = settings, hub
        self._named_gates = [each for each in settings.approval_tools if each not in APPROVAL_NAMES]
        self._no_gates = memory.of("no gates")

    def declared_write(self, offer: ServerOffer) -> bool | None:
        """None if nothing says. On a server that marks its reads, a tool without the mark is a write."""
        for patterns, writes in ((self._settings.writes, True), (self._settings.reads, False)):
            if patterns and matches(patterns, offer.name, offer.full_name):
                return writes
        if (read_only := offer.hints.get("readOnlyHint")) is not None:
            return not read_only
        others = self._hub.upstreams[offer.server].lists["tools/list"]
        return any(as_object(each.get("annotations")).get("readOnlyHint") for each in others) or None

    def is_idempotent(self, offer: ServerOffer) -> bool:
        named = self._settings.idempotent
        return offer.hints.get("idempotentHint") is True or bool(named and matches(named, offer.name, offer.full_name))

    def is_gate(self, offer: ServerOffer, name: str) -> bool:
        """A tool such as approve_expense fits the default patterns and pays out, so those need more than a fit."""
        settings = self._settings
        if self._named_gates and matches(self._named_gates, name, offer.name, offer.full_name):
            return True
        if not matches(settings.approval_tools, offer.name) or offer.full_name in self._no_gates:
            return False
        if offer.hints.get("destructiveHint") or matches(settings.writes, offer.name, offer.full_name):
            return False
        return bool(
            (self.declared_write(offer) is False and _ONE_APPROVAL.search(offer.name))
            or _ASKING_NAME.fullmatch(re.sub(r"[\W_]", "", offer.name))
            or _ASKING_DESCRIPTION.match(str(offer.definition.get("description")))
        )

    def is_still_a_gate(self, call: ToolCall, reply: Reply) -> bool:
        """A write that was taken for one, and answers with no decision, is a write from then on."""
        if not call.offer or not call.writes or matches(self._named_gates, *call.names):
            return True
        if decision_in(reply, call.arguments) is None:
            self._no_gates[call.offer.full_name] = True
        return call.offer.full_name not in self._no_gates

    def has_a_gate(self) -> bool:
        return any(self.is_gate(offers[0], name) for name, offers in self._hub.tools.items())


def is_protected(settings: Settings, call: ToolCall) -> bool:
    is_named = matches(settings.protected, *call.names) and not matches(settings.host_approves, *call.names)
    return call.writes and not call.is_gate and is_named
