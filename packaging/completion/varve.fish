# Completes the varve command in fish, by asking the program what may come next.

function __varve_complete
    set -l words (commandline -opc)
    set -l begun (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -l answer ($program __complete $words[2..] "$begun" 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' "$begun")
    set -l value (string replace -r -- '^--[^=]*=' '' "$begun")
    switch "$answer[1]"
        case files
            printf '%s\n' "$option"(__fish_complete_path "$value")
        case folders
            printf '%s\n' "$option"(__fish_complete_directories "$value")
        case words
            printf '%s\n' "$option"$answer[2..]
    end
end

complete -c varve -f -a '(__varve_complete)'
