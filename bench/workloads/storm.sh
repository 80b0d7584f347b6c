#!/bin/sh
# Usage: storm.sh. Keeps two CPUs busy for ever with processes that come and go: interpreters,
# compilers, pipelines, and programs that are built, run once and deleted.
here=$(dirname "$0")

while :; do
	/usr/bin/python3 -B "$here/job.py" 1
done >/dev/null &

round=0
while :; do
	round=$((round + 1))
	echo "int main(void) { for (volatile int i = 0; i < 9000000 + $round; i++); }" |
		gcc -O2 -xc - -o "program$round"
	"./program$round"
	rm "program$round"
	for _ in 1 2 3 4 5 6 7 8; do
		find /usr/include/linux -name '*.h' | sort | gzip | wc -c
	done
done >/dev/null
