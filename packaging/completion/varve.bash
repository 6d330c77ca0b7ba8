# Completes the varve command in bash, by asking the program what may come next.

_varve() {
  # Bash also splits words at = and :, so join again what no space parts.
  local line=${COMP_LINE:0:COMP_POINT} words=("") i word answer
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i > 0)) && [[ $line == [[:space:]]* ]]; then words+=(""); fi
    line=${line#"${line%%[![:space:]]*}"}
    word=${COMP_WORDS[i]}
    ((i < COMP_CWORD)) || word=$line
    words[-1]+=$word
    line=${line:${#word}}
  done

  mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words) for word in "${answer[@]:1}"; do COMPREPLY+=("${word%%$'\t'*}"); done ;;
  esac
}

complete -F _varve varve
