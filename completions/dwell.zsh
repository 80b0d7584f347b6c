#compdef dwell
# Completes dwell's command line in zsh.

local line result=1
local -a lines choices

lines=(${(f)"$(${(Q)~words[1]} --complete-words "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
[[ $lines[1] == :command* ]] || compset -P 1 '--[^=]#='

for line in $lines; do
	case $line in
	:files) _files && result=0 ;;
	:directories) _files -/ && result=0 ;;
	:users) _users && result=0 ;;
	:pids) _pids && result=0 ;;
	:command*)
		shift ${line#* } words
		((CURRENT -= ${line#* }))
		_normal && result=0
		;;
	*) choices+=("${${line/$'\t'/:}%:}") ;;
	esac
done
_describe -t choices dwell choices && result=0
return result
