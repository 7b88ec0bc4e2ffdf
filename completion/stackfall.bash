# Completion for bash. The command itself knows its options: see src/cli/completion.h.
# shellcheck shell=bash

_stackfall() {
    local index word words=() places=() lines current=${COMP_WORDS[COMP_CWORD]}
    # Bash has split --format=html into three words.
    for ((index = 1; index <= COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if ((${#words[@]})) && [[ ${words[-1]} == --* && ($word == = || ${words[-1]} == *=) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
            places+=("$index")
        fi
    done
    [[ $current != = ]] || current=
    # It has split cycles:u too, and the colon is no command.
    if [[ $current == : || ${COMP_WORDS[COMP_CWORD - 1]} == : ]]; then
        COMPREPLY=()
        return
    fi
    mapfile -t lines < <("${COMP_WORDS[0]/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null)
    COMPREPLY=()
    case ${lines[0]:-} in
    words)
        for word in "${lines[@]:1}"; do
            [[ $word != "$current"* ]] || COMPREPLY+=("${word%%$'\t'*}")
        done
        ;;
    command\ *)
        index=${places[${lines[0]#command } - 1]}
        if declare -F _command_offset >/dev/null; then
            _command_offset "$index"
        elif ((index == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
            compopt -o default
        fi
        ;;
    *) compopt -o default ;;
    esac
}

complete -F _stackfall stackfall
