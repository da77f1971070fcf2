"""The closed word classes of English requests: words without content, and verbs by what they ask for."""

from enum import IntEnum


class Action(IntEnum):
    """What a request asks for, or what an endpoint does. Only requests ask questions."""

    NONE = 0
    GET = 1
    LIST = 2
    SEARCH = 3
    CREATE = 4
    UPDATE = 5
    DELETE = 6
    ACT = 7
    ASK = 8
    ASK_MANY = 9


def parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = parse_word_set("""
    a about also am an and any anything are aren as at be because been being but by can cannot could couldn d did didn
    do does doesn doing don for from had has hasn have haven having he hello her here hers hey hi him his i if in into
    is isn it its itself just kindly ll m may might must of ok okay onto or please pls re really s shall she should so
    some something such t than thank thanks that the their theirs them then there these they this those to too us ve
    very via was wasn we were what whats which while will with won would you your yours
    how many much when where why got our ours still
    al aux ce con das de del dem den des du ein eine einen el en est et fur ich il ist je la las le les los meine mi mir
    mit mon ne nicht par para pas por pour que qui se sie su sur un una und une von zu
""")

FILLER_WORDS = parse_word_set("""
    able additionally appreciate assist assistance currently curious detailed else finally furthermore good great help
    hoping interested know let lets like looking need now possible provide quick quickly specific sure tell thing trying
    using want way wish wondering
""")
"""Words of courtesy and framing, which count for less."""

PRE_VERB_WORDS = parse_word_set("""
    also and can could first finally just kindly let lets me next now please pls quickly then to us we you i so go
    additionally lastly should
""")
"""After one of these, or at the start of a clause, a word that can be a verb is one."""

CONNECTIVES = parse_word_set("also then additionally plus finally lastly afterwards furthermore moreover")
"""These start another part of a compound request."""

INTENT_WORDS = parse_word_set("need want like looking interested wish")
"""These make a sentence a request even without a verb of command."""

CORE_PREPOSITIONS = parse_word_set("about at for from in into of on under with")

VALUE_INTRODUCERS = parse_word_set("called named titled saying says labeled labelled")
"""What follows one of these is a value."""

QUESTION_ACTIONS = {
    **dict.fromkeys(parse_word_set("what whats who whos whose when where why how"), Action.ASK),
    **dict.fromkeys(parse_word_set("is are was were does do did has have am will"), Action.ASK),
    **dict.fromkeys(parse_word_set("which any anything anyone anybody"), Action.ASK_MANY),
}
"""Question words, where they start a clause."""

_VERBS_BY_ACTION = {
    Action.GET: """
        get fetch show view read check see tell display retrieve describe inspect download give grab know print pull
        return obtain provide lookup preview count calculate compute compare""",
    Action.LIST: "list browse enumerate ls",
    Action.SEARCH: "search find look query locate discover filter grep hunt dig",
    Action.CREATE: """
        create add make new open register insert post upload invite provision generate book schedule submit spin draft
        compose build file raise enroll onboard attach append import comment reply define record store save put write
        leave log issue""",
    Action.UPDATE: """
        update edit change modify rename set patch replace adjust alter amend fix correct mark move bump increase
        decrease lower extend configure switch toggle turn close reopen resolve reassign reschedule postpone relabel
        retitle overwrite upsert resize upgrade downgrade tweak revise swap""",
    Action.DELETE: """
        delete remove erase destroy drop purge wipe trash discard nuke del rm clear revoke cancel kick forget scrap
        ditch unassign unlink detach deregister unregister uninstall unsubscribe unfollow unstar unpin unlike unblock
        terminate dismiss prune rid deprovision disconnect dissociate disassociate withdraw untag""",
    Action.ACT: """
        send start stop restart reboot run rerun retry trigger execute launch deploy publish unpublish merge approve
        reject accept decline enable disable activate deactivate suspend resume pause unpause lock unlock archive
        unarchive restore reset refresh sync copy clone duplicate fork transfer share assign grant block ban mute unmute
        subscribe follow star pin like react join pay refund charge void capture notify ping forward
        resend kill abort shut rotate renew rebuild rollback revert undo apply install connect link tag flag play skip
        remind
        remember bring take let
        snooze buy purchase sell reserve confirm complete finish push commit promote scale hide vote""",
}
VERB_ACTIONS = {verb: action for action, verbs in _VERBS_BY_ACTION.items() for verb in verbs.split()}

NOUN_LIKE_VERBS = parse_word_set("""
    file issue log record store post comment draft schedule build book count view filter query preview search tag link
    flag commit run charge refund transfer share like star pin block lock archive fork deploy purchase vote reply patch
    trigger capture copy clone merge push pull check leave return display download upload import invite scale play
    new open close set switch turn mark fix trash drop sync
""")
"""Verbs that count only where a verb is expected, and after which another verb wins: `file delete`."""

PHRASAL_VERB_ACTIONS = {
    **{
        verb: {"off": Action.DELETE, "out": Action.DELETE, "rid": Action.DELETE}
        for verb in ("take", "get", "pull", "log")
    },
    "kick": {"off": Action.ACT},
    "set": {"up": Action.CREATE},
}
"""Verbs whose sense a later word decides."""

POLYSEMOUS_VERB_ACTIONS = {
    **dict.fromkeys(("tell", "give", "let"), (parse_word_set("me us"), Action.GET, Action.ACT)),
    "make": (parse_word_set("a an me new"), Action.CREATE, Action.UPDATE),
}
"""Verbs whose sense the next word decides: those words, the sense with one of them, and the sense otherwise."""
