#!/bin/bash
# A server on loopback, and 50 clients that keep it busy. Usage: redis.sh PORT REQUESTS
set -e
# Debian's redis-tools has the server under this name, and brings no service.
(exec -a redis-server redis-check-rdb --bind 127.0.0.1 --port "$1" --save '' >/dev/null) &
server=$!
trap 'kill "$server"; wait' EXIT
until redis-cli -p "$1" info server 2>/dev/null | grep -qw "process_id:$server"; do
	kill -0 "$server"
	sleep 0.01
done
redis-benchmark -p "$1" -q -n "$2" -r 100000 -t set,get,zadd >/dev/null
