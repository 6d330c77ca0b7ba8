#compdef varve
# Completes the varve command in zsh, by asking the program what may come next.

_varve() {
  local -a answer
  local program=${(Q)words[1]/#\~\//$HOME/}
  answer=("${(@f)$($program __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '--*='
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    words)
      answer=("${(@)answer[2,-1]%$'\t'}")
      answer=("${(@)answer/$'\t'/:}")
      _describe varve answer
      ;;
  esac
}

# The file is either loaded from $fpath, as the function's body, or sourced.
if [[ $funcstack[1] == _varve ]]; then _varve "$@"; else compdef _varve varve; fi
