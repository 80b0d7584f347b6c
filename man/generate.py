"""Makes the manual pages from the program's own --help, so that the two cannot differ.

Usage: generate.py DWELL MORE_OF_THE_FIRST_PAGE PREFIX OUTPUT_DIRECTORY
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

# An option on each line, with two spaces or more before its text.
HELP_FORMAT = "rmargin=9999,opt-doc-col=60,header-col=0,no-dup-args-note"


def ask(dwell: str, *arguments: str) -> str:
    environment = os.environ | {"ARGP_HELP_FMT": HELP_FORMAT}
    return subprocess.check_output([dwell, *arguments], env=environment, text=True)


def roff(text: str) -> str:
    """Escapes text, so that what is copied from the page can be pasted into a shell."""
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq")):
        text = text.replace(plain, escaped)
    return rf"\&{text}"


def marked_up(term: str) -> str:
    """Bold for what is typed as it stands, and italics for placeholders."""
    text = re.sub(r"\b[A-Z]{2,}\b|(?<==)N\b", lambda name: rf"\fI{name[0]}\fB", roff(term))
    return rf"\fB{text}\fR"


def columns(row: str) -> tuple[str, str]:
    match = re.fullmatch(r" +(-., \S+|\S+) *(.*)", row)
    assert match, row
    return match[1], match[2]


def definitions(rows: list[str]) -> str:
    return "".join(f".TP\n{marked_up(term)}\n{roff(text)}\n" for term, text in map(columns, rows))


def body(help_text: str) -> str:
    """Sorts the paragraphs of --help under the headings of a manual page."""
    usage = re.compile(r"^(?:Usage:|  or:) +(.*)\n", re.MULTILINE)
    synopsis = "\n.br\n".join(map(marked_up, usage.findall(help_text)))
    prose, options, groups, lists, examples = [], "", "", "", ""
    for paragraph in re.split(r"\n{2,}", usage.sub("", help_text).strip("\n")):
        first, *rest = lines = paragraph.split("\n")
        if first == "Examples:":
            commands = "\n".join(roff(line.strip()) for line in rest)
            examples = f".SH EXAMPLES\n.EX\n{commands}\n.EE\n"
        elif first.startswith(" "):
            options += definitions(lines)
        elif first.endswith(":") and rest[0].lstrip().startswith("-"):
            groups += f".SS {roff(first[:-1])}\n{definitions(rest)}"
        elif first.endswith(":"):
            heading, *remark = re.split(r" (?=\()", first[:-1])
            lists += "\n".join([f".SH {heading.upper()}", *map(roff, remark), definitions(rest)])
        else:
            prose.append(roff(" ".join(lines)))
    description = "\n.PP\n".join(prose)
    options = f".SH OPTIONS\n{options}{groups}" if options + groups else ""
    return f".SH SYNOPSIS\n{synopsis}\n.SH DESCRIPTION\n{description}\n{options}{lists}{examples}"


def main(dwell: str, more: str, prefix: str, output: str) -> None:
    version = ask(dwell, "--version").strip()
    now = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    manual = roff(f"{prefix}/share/doc/dwell/README.md")

    def write(name: str, summary: str, text: str, others: list[str]) -> None:
        references = ",\n".join(f".BR {roff(other)} (1)" for other in others)
        Path(output, f"{name}.1").write_text(
            f'.TH {name.upper()} 1 {time.strftime("%F", now)} "{version}"\n.nr HY 0\n.nh\n.ad l\n'
            f".SH NAME\n{name} \\- {summary}\n{text}"
            f".SH SEE ALSO\n{references}\n.PP\nThe manual starts at\n.IR {manual} .\n"
        )

    shutil.rmtree(output, ignore_errors=True)
    Path(output).mkdir()
    commands = dict(line.split("\t") for line in ask(dwell, "--complete-words", "").splitlines())
    for command, summary in commands.items():
        write(f"dwell-{command}", summary, body(ask(dwell, command, "--help")), ["dwell"])
    overview = body(ask(dwell, "--help")) + Path(more).read_text()
    write("dwell", "whole-system profiler", overview, [f"dwell-{name}" for name in commands])


if __name__ == "__main__":
    main(*sys.argv[1:])
