# Completes dwell's command line in fish.

function __dwell_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l option (string match --regex -- '^--[^=]*=' "$word"; or echo)
    set -l value (string replace --regex -- '^--[^=]*=' '' "$word")
    set -l program (string replace --regex -- '^~' $HOME $words[1])
    command --query $program; or return

    for line in ($program --complete-words $words[2..] "$word" 2>/dev/null)
        set -l choices
        switch $line
            case :files
                set choices (__fish_complete_path $value)
            case :directories
                set choices (__fish_complete_directories $value)
            case :users
                set choices (__fish_complete_users)
            case :pids
                set choices (__fish_complete_pids)
            case ':command *'
                set -l first (math (string split ' ' $line)[2] + 1)
                complete --do-complete (string join -- ' ' (string escape -- $words[$first..]) "$word")
            case '*'
                set choices $line
        end
        string join -- \n $option$choices
    end
end

complete --command dwell --no-files --arguments '(__dwell_complete)'
