#!/bin/sh
# Usage: churn.sh. Keeps two CPUs busy for ever: one with an interpreter that lasts, and the other
# with programs that each live for a few milliseconds.
/usr/bin/python3 -B "$(dirname "$0")/job.py" 1000000 >/dev/null &

while :; do
	gzip --stdout /usr/bin/dash
done >/dev/null
