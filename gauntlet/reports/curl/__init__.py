"""An execution as a bash script that sends its plan again with curl.

The script is written from the plan's templates. The trace adds only what the plan does not say: the service's address,
the users' own headers, and the order and timing of the round that broke. `helpers.sh` has the functions that it calls.
"""

from gauntlet.reports.curl.script import curl_script

__all__ = ["curl_script"]
