"""The vocabulary of HTTP operations: which words read state, and which change it."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import takewhile

from schemaplanner.analysis.english import parse_word_set


class WordClass(IntEnum):
    """Ordered by how strongly a word indicates a state change."""

    OTHER = 0
    READ = 1
    NOUN = 2
    """A state-changing verb that is more often a noun: `order`, `release`."""
    AMBIGUOUS = 3
    """A state-changing verb that is sometimes a noun: `run`, `sync`."""
    CHANGE = 4


OTHER, READ, NOUN, AMBIGUOUS, CHANGE = WordClass

DESTRUCTIVE_VERBS = parse_word_set(
    """delete del remove rm destroy purge erase wipe truncate terminate revoke uninstall deregister unregister
    deprovision expunge obliterate decommission"""
)
COMPUTING_VERBS = parse_word_set("create generate build make run execute exec perform invoke compile request apply")
"""These change nothing if their object is one of `_COMPUTED_OBJECTS`."""

_READ_VERBS = parse_word_set(
    """read fetch find search show view query lookup look browse count check return describe download info index
    enumerate inspect preview validate is has can exists display obtain provide watch see export calculate calc compute
    convert compare determine estimate predict suggest analyze analyse translate detect discover resolve extract parse
    decode encode render visualize summarize classify evaluate simulate locate filter explore tell represent
    contain give stream poll trace ping access identify explain recommend autocomplete geocode expose output produce
    respond load pull gather select iterate echo specify serve present supply receive measure answer inform review
    expand annotate acquire infer split sort print grab monitor assess guess test"""
)
_CHANGE_VERBS = DESTRUCTIVE_VERBS | parse_word_set(
    """create add insert upsert modify edit rename replace save put send submit cancel abort kill reset reboot shutdown
    poweroff poweron enable disable activate suspend approve reject decline deny accept subscribe undo assign attach
    detach associate dissociate execute invoke publish register enroll logout logoff signout signup rotate renew reindex
    rebuild reload retry rollback revert toggle increment decrement append flush evict invalidate dismiss acknowledge
    confirm redeem withdraw kick promote demote migrate initiate initialize enqueue dequeue requeue allocate expire
    overwrite prune reopen finalize apply buy sell discard mutate failover switchover synchronize synchronise
    authenticate impersonate optout optin upvote downvote consume increase decrease adjust alter amend configure
    consolidate establish forget halt hide notify remind wake recalculate recompute persist dislike reschedule relink
    reprocess rescan eject hangup snooze scrobble abandon topup rebroadcast
    crear borrar eliminar enviar cancelar actualizar criar excluir apagar atualizar creer supprimer envoyer
    annuler ajouter loschen erstellen senden andern"""
)
_AMBIGUOUS_VERBS = parse_word_set(
    """update set start stop run exec pause resume close write upload import install deploy merge move copy clone
    restore lock ban mute join leave invite pay refund void reserve trigger launch sync refresh clear clean cleanup drop
    mark turn authorize connect login logon signin generate upgrade downgrade provision finish make skip resize mount
    bind dispatch dial ack define force kickoff compile init recover repair reorder extend empty arm disarm mint perform
    verify pop shorten prepare adopt optimize flash blink boot seek shuffle warmup calibrate do broadcast faucet"""
)
_NOUN_VERBS = parse_word_set(
    """open release post patch build fork archive block pin star like follow share link transfer charge capture purchase
    checkout order book schedule change switch grant sign issue push commit vote reply complete end claim deposit new
    store record play scale exchange process forward call request place log tag flag rate bookmark favorite trash scan
    backup collect track auth callback replay"""
)
_WORD_CLASSES = {
    **dict.fromkeys(_READ_VERBS, READ),
    **dict.fromkeys(_NOUN_VERBS, NOUN),
    **dict.fromkeys(_AMBIGUOUS_VERBS, AMBIGUOUS),
    **dict.fromkeys(_CHANGE_VERBS, CHANGE),
}
_READ_PREFIXES = ("get", "list", "retri", "retreiv")
_PREFIXED_VERB = re.compile("(un|de|re(?!mark)|dis)(.{3,})")
_GLUED_VERB = re.compile(
    "(?:un|re)?(?:delete|remove|create|update|cancel|revoke|reset|enable|disable|send|activate|submit|insert|upload"
    "|restart|reboot|refresh|subscribe|publish|execute|logout|clear|purge|save|start|stop|set|add|drop|run)"
    "(?!.?(?:ed|ers?|ings?|ions?|able|ance|als?)$|rs$|ups?$|ons?$|ress|ition|end|tle|let|lat|time|date|box|down|word)"
    "[a-z]{2}"
)
"""A verb and its object in one word. The lookahead excludes derived words and compounds (`address`, `runtime`)."""

_PHRASE_BOUNDARIES = parse_word_set("of for from to with by in on at as that which using based via into and or")
_COMPUTED_OBJECTS = parse_word_set(
    """report reports query queries search lookup check analysis calculation pdf png svg csv json zip chart qr barcode
    thumbnail preview random uuid match comparison estimate summary statistics example sample"""
)
_STATUS_NOUNS = parse_word_set(
    """status statuses state history list details detail info information log logs count counts statistics stats summary
    analytics time times date dates result results report reports progress settings config configuration options types
    schema metadata metrics overview policy policies rules url"""
)
_RECORDED_OBJECTS = {
    "verify": parse_word_set("email mail account registration login user phone mobile otp sms code domain"),
    "track": parse_word_set("event click open view pageview visit conversion"),
}
"""These verbs change state only with these objects: verifying a token or tracking a parcel is a read."""


@lru_cache(maxsize=1 << 14)
def classify_word(word: str) -> WordClass:
    """Return the class of a lower-case `word`, also if it has a prefix (`unpin`) or a glued object (`sendtx`)."""
    if word in _WORD_CLASSES:
        return _WORD_CLASSES[word]
    prefixed = _PREFIXED_VERB.fullmatch(word)
    # Only `un` makes a verb of a noun: `untag` is one, `design` is not.
    if prefixed and _WORD_CLASSES.get(prefixed[2], OTHER) >= (NOUN if prefixed[1] == "un" else AMBIGUOUS):
        return CHANGE
    if _GLUED_VERB.match(word):
        return AMBIGUOUS
    return READ if word.startswith(_READ_PREFIXES) else OTHER


def classify_verb(verb: str, complement: Sequence[str]) -> WordClass:
    """Return the class of `verb` given the words of its `complement`: `run report` reads, `run job` may not."""
    word_class = classify_word(verb)
    if word_class <= READ:
        return word_class
    object_words = list(takewhile(lambda word: word not in _PHRASE_BOUNDARIES, complement))
    if verb in _RECORDED_OBJECTS:
        return READ if _RECORDED_OBJECTS[verb].isdisjoint(object_words[:3]) else AMBIGUOUS
    if verb in COMPUTING_VERBS and not _COMPUTED_OBJECTS.isdisjoint(object_words):
        return READ
    if word_class == NOUN and complement and (not object_words or object_words[-1] in _STATUS_NOUNS):
        return OTHER  # "Order of play", "Order status"
    return word_class


@lru_cache(maxsize=1 << 12)
def get_base_form(word: str) -> str:
    """Return the verb of which `word` is the third person (`copies` gives `copy`), or `word` itself."""
    forms = (word, word[:-1], word.removesuffix("es"), re.sub("ies$", "y", word)) if word.endswith("s") else ()
    return next((form for form in forms if classify_word(form)), word)
