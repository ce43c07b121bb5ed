"""Every word list of the scan. A word may order the guesses or forbid a request. It never proves anything."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Fields that name a resource or a user.
IDS = _words("id uuid guid pk uid")
KEYS = IDS | _words("key code slug sku token number ref name handle index no")
NAMES = _words("name title slug code key sku username handle login label subject")
HANDLES = NAMES - _words("name title label subject")
QUALIFIERS = _words("new full display first last short long")
PEOPLE = _words(
    "user username owner member collaborator assignee reviewer recipient author login invitee friend payee receiver"
)
MEMBERSHIPS = _words("member membership collaborator share invite invitation")
OWNERS = _words("user owner author creator created")
DIRECTIONS = _words("to with for")
# These say what part a resource plays in a request, and not of which kind it is.
PARTS = DIRECTIONS | _words("from source src destination dest dst target origin parent other base head subject")
RECEIVING = _words("to destination dest dst target recipient receiver payee beneficiary")
CAPABILITIES = _words("code token secret key link")
VERSIONS = _words("version revision rev etag sha checksum")

# Fields that hold a number.
SUPPLIES = _words(
    "stock balance capacity limit max maximum credit seat total available quota budget initial slot use inventory fund"
)
AMOUNTS = _words("amount price value cent credit point cost total sum")
COUNTS = AMOUNTS | _words("quantity qty seat count")
QUANTITIES = (SUPPLIES | COUNTS) | _words(
    "num size length width height weight depth age ms s sec second minute hour day week month year "
    "time timestamp duration timeout interval delay ttl period priority position rank level score rating star percent "
    "percentage rate retry attempt page offset min minimum threshold step version revision delta fee discount guest"
)
PLAIN_NUMBERS = (QUANTITIES | IDS | _words("port at since until skip")) - {"value"}
SUMS = (COUNTS | SUPPLIES) - _words("value credit use initial")
MOMENTS = _words("ms s sec second min minute")

# Fields that hold text.
TEXTS = _words("description body text content note notes comment message summary reason address memo bio")
CHOICES = _words(
    "type kind status state mode format action method role plan tier level priority category tag color colour size "
    "unit currency country region city language lang locale timezone tz sort order by dir direction filter field "
    "include expand embed view scope visibility permission event op operation source channel provider env environment "
    "prefer with as submit save commit button next redirect path encoding version gender interval period branch"
)
ROLES = _words("role type kind plan tier admin staff seller")
CONTACT = _words("street address line house zip zipcode postal postcode phone mobile")
CLOCKS = _words("updated modified changed seen now timestamp")
IMAGES = _words("image avatar photo picture logo icon thumbnail")
LINKS = _words("url uri link website homepage href endpoint callback webhook")
HOSTS = _words("host hostname domain server")
LATER = _words("end to until out expire expiry expiration due deadline finish before")
# Set to true, these make a resource usable, or keep it from strangers.
SWITCHED_ON = _words("private active enabled")
USUAL_VALUES = {"color": "#336699", "colour": "#336699", "currency": "USD", "country": "US", "phone": "+12025550100"}
USUAL_VALUES |= {"timezone": "UTC", "locale": "en", "language": "en", "cron": "0 0 1 1 *", "version": "1.0.0"}

# The parts of an answer. The plainest verdicts come first.
PAYLOADS = _words("data result payload")
WRAPPERS = PAYLOADS | _words("results node nodes edges item items attributes")
MESSAGES = _words("message msg error errmsg err_msg error_msg error_message")
VERDICTS = ("success", "ok", "code", "errcode", "err_code", "error_code", "status_code", "errno", "ret", "status")
STATES = _words("status state phase")
UNFINISHED = "pending|queued|running|processing|progress|accepted|started|waiting|scheduled|submitted|working"
# A schema's name has these around the noun, as in ProductOut.
DRESSING = _words("out read response public detail dto model schema result view resource api")

# What a path or a summary says that an operation does.
ONESELF = _words("me my self")
# The last word of a read that tells who its sender is. The likeliest comes first.
WHO_AM_I = ("me", "whoami", "myself", "self", "current", "user", "profile", "account")
MAKING = _words("new create add register signup")
UPDATING = _words("update edit change rename set")
DELETING = _words("delete remove destroy logout signout")
READING = _words("get list read show view retrieve fetch find search me whoami")
VERBS = MAKING | DELETING | UPDATING | _words("get by id find list")
SIGNING_UP = re.compile(r"(?i)regist|sign.?up|join|enrol")
LOGGING_IN = re.compile(r"(?i)log.?in|sign.?in|token|session|auth")
# What outsiders are often meant to do to a private resource.
INVITING = _words(
    "join request apply application accept redeem claim star like vote follow subscribe subscription watch "
    "deposit donate tip gift public preview shared availability exist avatar badge icon logo"
)
# To send one of these is for outsiders, and to read them is not.
INVITING_TO_POST = _words("report flag buy purchase book booking reserve response answer submit submission rsvp")

# What outsiders add to a public resource.
CONTRIBUTIONS = _words(
    "comment review rating reply reaction message question feedback order bid ballot favorite bookmark"
)
# The last word of a field that says what an account may do.
RIGHTS = _words("role admin administrator staff superuser")
# The words that forbid an operation.
BULK = _words("bulk batch filter reset")
SWEEPING = _words("all purge clear truncate flush prune wipe cleanup seed mass everything")
CREDENTIALS = _words(
    "password passwd credential login logout signin signout logoff session token jwt mfa otp totp oauth oidc saml "
    "sso apikey passkey webauthn authenticator impersonate sudo refresh"
)
# An account of the scan's own may use these on itself.
OWN_CREDENTIALS = CREDENTIALS - _words("oauth oidc saml sso impersonate sudo")
ADMINISTERING = _words("admin administration maintenance internal superuser ban")
CALLING_OUT = _words("hook webhook callback import mirror migrate migration mail email smtp sms notify sync dispatch")
RISKS = {
    "may change credentials or end sessions": CREDENTIALS,
    "may administer the service": ADMINISTERING | _words("system shutdown restart reboot install debug actuator"),
    "may make the service call out": CALLING_OUT | _words("proxy crawl"),
}
# In the name or the value of an enum or a boolean, these may take a write to other resources, or out of the service.
SPREADING = _words(
    "cascade cascading recursive recursively force global globally every everyone everybody everywhere others sibling "
    "related linked existing scope wide propagate broadcast send notification alert announce push"
)
REPLACING = _words("replace overwrite merge")
# Only one of a user's rows may be so, and it takes that from another.
EXCLUSIVE = _words("default primary main exclusive sole current")
# A flag with one of these holds a write back, and so does a value that is one of the next.
RESTRAINING = _words("dry keep preserve only skip silent quiet suppress no safe soft simulate test sandbox")
NARROW = _words("none no off never false own self this single one local")
UNSAFE_READS = _words(
    "logout signout logoff login signin shutdown restart reboot delete remove revoke cancel send trigger unsubscribe "
    "refresh token oauth sync disable enable install migrate debug actuator reset purge clear truncate flush prune "
    "wipe cleanup seed"
)
UNDOING = _words(
    "delete remove destroy drop deactivate disable close cancel empty revoke pause stop archive terminate suspend "
    "expire invalidate rotate regenerate restore rollback"
)
# A read may write if its summary, or the last part of its path, starts with one of these.
WRITING = _words(
    "mark take pop consume dequeue ack acknowledge confirm approve reject accept activate deactivate create add update "
    "delete remove clear cancel send pay increment toggle"
)
# A summary with one of each speaks of more than one resource.
EVERY = _words("all every everything")
CHANGING = UNDOING | SWEEPING - EVERY | _words("mark update set replace overwrite move")
