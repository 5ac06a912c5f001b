"""The kinds of member, from the simplest to the costliest. They are imported on use."""

from pkgutil import resolve_name

from pipeline.detector.members.member import Member
from pipeline.fitted import State, require_known

MEMBERS = {
    "views": "views:ViewMember",
    "tuned": "tuned:TunedMember",
    "mvir": "mvir:MvirMember",
}


def member_class(kind: str) -> type[Member]:
    return resolve_name(f"pipeline.detector.members.{MEMBERS[require_known(kind, MEMBERS)]}")


def member_state(member: Member) -> State:
    name = f"{type(member).__module__.rpartition('.')[2]}:{type(member).__name__}"
    return {"kind": next(kind for kind in MEMBERS if MEMBERS[kind] == name)} | member.state()


def member_from_state(state: State) -> Member:
    return member_class(state["kind"]).from_state(state)
