#!/bin/sh
# Runs a command many times. Usage: short_processes.sh COUNT COMMAND...
count=$1
shift
while [ "$count" -gt 0 ]; do
	"$@" >/dev/null
	count=$((count - 1))
done
