#!/bin/sh
# Metalium starts this as its simulator. It sleeps between polls, so each is given many cycles.
here=$(dirname "$0")
exec "$here/../python/bin/python" -u "$here/listen.py" --cycles-per-poll 2000 >>"${DOCC_TT_LOG:-/dev/null}" 2>&1
