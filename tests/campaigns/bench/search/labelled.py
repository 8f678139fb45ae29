"""Notes, each with two queries that should find it. All are model-labelled: a model wrote notes and queries alike.

A line holds a note, a query in the note's own words, and a question by someone who has not read it.
Notes come in neighbouring topics, so that naming the topic is not enough.
"""

_TABLE = """
Postgres refuses clients past 100 connections. Put pgbouncer in front and cap each worker's pool at five.
    | connection pooling | why does the database turn us away under load
Migrations that add an index must use CONCURRENTLY, or writes to the orders table block for minutes.
    | migration blocking writes | how to change the schema without downtime
Nightly dumps go to cold storage and are restored into a scratch cluster every Monday to prove them.
    | restore dump | are our backups tested
The replica lags by up to ten seconds, so read from the primary straight after a write.
    | replica lag | a user saves and then sees old data
Store money as integer cents. Floats drifted by a penny on long invoices.
    | integer cents | which type should prices have
Refunds above 500 euros wait for approval by someone in finance.
    | refund approval | who signs off giving a customer their money back
The card processor redelivers webhooks, so each handler records an idempotency key before acting.
    | webhook idempotency | a shopper was charged twice
VAT follows the buyer's country, never the warehouse's.
    | VAT country | how is sales tax chosen
Access tokens expire after fifteen minutes; the client refreshes them silently.
    | token expiry | how long does a login last
Passwords are hashed with argon2id. Old bcrypt hashes are upgraded at the next sign-in.
    | password hashing | how do we store user credentials safely
Five failed sign-ins lock an account for an hour.
    | locked accounts | protection against brute force guessing
API keys live in the vault and rotate every ninety days. Never commit one.
    | rotating keys | where do secrets go
The checkout browser test fails one run in twenty because it clicks before the animation ends.
    | checkout test failing | flaky end-to-end suite
Freeze the clock in unit tests: three of them broke at midnight on New Year's Eve.
    | freeze the clock | specs that depend on today's date
CI caches wheels by the lockfile's hash, which cut the pipeline from twelve minutes to four.
    | caching wheels | how did we make builds faster
Pin numpy below 2 until the plotting library supports it.
    | pinned numpy | which dependency must not be upgraded
Releases go to two percent of traffic for an hour before everyone gets them.
    | release traffic percent | do we have canary deployments
To undo a bad release, point the load balancer at the previous image tag.
    | previous image tag | how to roll back production
Nothing ships on Friday afternoon or in the week before Black Friday.
    | shipping on Friday | when is the deploy freeze
The thumbnail worker's heap grows until the kernel kills it. Restart it after 500 jobs.
    | thumbnail worker killed | out of memory crash from a leak
Logs filled the volume in March. They now rotate daily and are kept for two weeks.
    | log rotation | no space left on disk
The pager goes to the platform team at night, and escalates after ten unanswered minutes.
    | pager escalation | who is on call for an outage
TLS certificates renew through a cron job thirty days before they lapse.
    | certificate renewal | browser warns that https is insecure
Keep timestamps in UTC and convert only for display.
    | UTC timestamp | meetings shift by an hour after daylight saving
Spreadsheet exports need a byte order mark, or Excel garbles accented letters.
    | byte order mark | CSV shows strange characters
Each caller gets 600 requests a minute, then a 429 with Retry-After.
    | 429 Retry-After | is the API throttled
Lists are paged by an opaque cursor, since offsets skip rows when items are inserted.
    | cursor paging | how to fetch the next batch of results
Erase a person's records within thirty days of their request, analytics included.
    | erasing records | GDPR right to be forgotten
Every icon button needs an aria-label, and contrast must reach 4.5 to 1.
    | aria-label | support for blind users with screen readers
Newsletters landed in junk folders until we published SPF and DKIM records.
    | DKIM records | our email is marked as spam
"""

_CELLS = [[cell.strip() for cell in row.split("|")] for row in _TABLE.replace("\n    |", "|").strip().splitlines()]
NOTES = [note for note, _, _ in _CELLS]
QUERIES = {"keywords": [row[1] for row in _CELLS], "questions": [row[2] for row in _CELLS]}
