# Bash completion for fast-addr2line. It needs the bash-completion package.

_fast_addr2line_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Prints the sections of the file that the command line names.
_fast_addr2line_sections() {
    local file=a.out i
    for ((i = 1; i < ${#words[@]}; i++)); do
        case ${words[i]} in
        --exe=*) file=${words[i]#*=} ;;
        --exe | -e | -[!-]*e) file=${words[i + 1]-} ;;
        esac
    done
    # compgen expands its word list, so names from the file are kept to harmless characters.
    objdump -h -- "$file" 2>/dev/null | awk '$1 ~ /^[0-9]+$/ && $2 ~ /^[-._[:alnum:]]+$/ { print $2 }'
}

_fast_addr2line() {
    # shellcheck disable=SC2034 # _init_completion sets and uses them all.
    local cur prev words cword split
    _init_completion -s || return

    case $prev in
    --exe | -e | -[!-]*e | --maps | --core | --write-index) _filedir ;;
    --pid) _pids ;;
    --debug-file-directory | --search) _filedir -d ;;
    --section | -j | -[!-]*j) _fast_addr2line_offer "$(_fast_addr2line_sections)" ;;
    --target | -b) _fast_addr2line_offer "$("$1" --help | sed -n 's/.*supported targets://p')" ;;
    --resolver) _fast_addr2line_offer "auto bfd" ;;
    --load-address | --build-id | --context | --cache-size) ;;
    *)
        if [[ $prev == --demangle && $cur != -* ]]; then
            _fast_addr2line_offer "auto dlang gnat gnu-v3 java none rust"
        elif [[ $prev == --cache && ${words[cword]} == --cache=* ]]; then
            _filedir -d
        elif [[ $prev == --kallsyms && ${words[cword]} == --kallsyms=* ]]; then
            _filedir
        elif [[ $cur == -* ]]; then
            _fast_addr2line_offer "$("$1" --help | grep -oE -- '--[a-z][a-z-]*=?')"
            [[ ${COMPREPLY-} == *= ]] && compopt -o nospace
        elif [[ " ${words[*]} " == *" --annotate "* || " ${words[*]}" == *" --fold"* ]]; then
            _filedir
        fi
        ;;
    esac
    return 0
}

complete -F _fast_addr2line addr2line
