# shellcheck shell=bash
# Completes dwell's command line in bash, with the help of bash-completion.

_dwell() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword choice
	_init_completion -n = || return
	local asked=("${words[@]:1:cword}")
	[[ $cur != --*=* ]] || cur=${cur#*=}

	while IFS=$'\t' read -r choice _; do
		case $choice in
		:files) _filedir ;;
		:directories) _filedir -d ;;
		:users) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
		:pids) _pids ;;
		:command*) _dwell_command "${choice#* }" </dev/null ;;
		"$cur"*) COMPREPLY+=("$choice") ;;
		esac
	done < <("${words[0]/#\~/$HOME}" --complete-words "${asked[@]}" 2>/dev/null)
}

# _dwell_command N: bash's own list of words, unlike ours, is also split at each "=".
_dwell_command() {
	local offset=0 earlier IFS=
	earlier=${words[*]:0:$1}
	while [[ ${COMP_WORDS[*]:0:offset} != "$earlier" ]] && ((offset < COMP_CWORD)); do
		((++offset))
	done
	IFS=$' \t\n'
	_command_offset "$offset"
}

complete -F _dwell dwell
