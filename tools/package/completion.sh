# Bash completion for fanfare. It works with or without the bash-completion package.
# shellcheck shell=bash
#
# `_fanfare_tables COMMAND`, which is generated from the command's options, sets the caller's `commands`, `options`
# (from each option to the name of its value), `operands` and `rest`. It fails for an unknown command.

# Sets the caller's `words` to the arguments up to the cursor. Bash splits them at = and : too, which this undoes.
_fanfare_words() {
  local line=${COMP_LINE:0:COMP_POINT} word i
  words=()
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
      words+=("")
      line=${line#"${line%%[![:space:]]*}"}
    fi
    word=${line:0:${#COMP_WORDS[i]}}
    words[-1]+=$word
    line=${line:${#word}}
  done
}

# Prints the argument as the command would get it, for the usual quotes and a leading ~/. Nothing typed is evaluated.
_fanfare_unquote() {
  local word=${1//[\"\'\\]/}
  [[ $1 == \~/* ]] && word=$HOME${word:1}
  printf '%s' "$word"
}

# _fanfare_offer TYPED REPLACED CANDIDATE...: bash replaces only REPLACED, which is the end of TYPED.
_fanfare_offer() {
  local start kept candidate
  start=$(_fanfare_unquote "$1")
  kept=$(_fanfare_unquote "${1%"$2"}")
  for candidate in "${@:3}"; do
    [[ $candidate == "$start"* ]] || continue
    candidate=${candidate#"$kept"}
    case $1 in
      \'*) candidate=${candidate//\'/\'\\\'\'} ;;
      \"*) [[ $candidate == *[\"\\\$\`\!]* ]] && continue ;;
      *) printf -v candidate %q "$candidate" ;;
    esac
    COMPREPLY+=("$candidate")
  done
}

# _fanfare_declared PROGRAM FILE: prints the topics and patterns that a configuration declares.
_fanfare_declared() {
  local file
  file=$(_fanfare_unquote "$2")
  [[ -f $file ]] || return
  "$(_fanfare_unquote "$1")" check -- "$file" 2>/dev/null | sed -n 's/\\\(.\)/\1/g; s/^  "\(.*\)":$/\1/p'
}

_fanfare() {
  local words commands operands rest
  local -A options
  COMPREPLY=()
  _fanfare_words
  local typed=${words[-1]}

  if ((${#words[@]} == 2)) || [[ ${#words[@]} == 3 && ${words[1]} == help ]]; then
    _fanfare_tables ""
    [[ $typed == -* ]] && commands=(--help --version)
    _fanfare_offer "$typed" "$2" "${commands[@]}"
    return 0
  fi
  _fanfare_tables "${words[1]}" || return 0
  options[--help]=""

  # `wanted` becomes the name of the value or operand at the cursor.
  local word wanted="" position=0 only_operands="" config=""
  local -A given=()
  for word in "${words[@]:2:${#words[@]}-3}"; do
    if [[ $wanted ]]; then
      [[ $wanted == F ]] && config=$word
      wanted=""
    elif [[ $only_operands || $word != -?* ]]; then
      [[ ${operands[position++]-} == FILE ]] && config=$word
    elif [[ $word == -- ]]; then
      only_operands=yes
    else
      given[${word%%=*}]=yes
      wanted=${options[$word]-}
      [[ $word == --config=* ]] && config=${word#*=}
    fi
  done
  if [[ ! $wanted && ! $only_operands && $typed == --*=* ]]; then
    wanted=${options[${typed%%=*}]-}
    typed=${typed#*=}
  elif [[ ! $wanted ]]; then
    wanted=${operands[position]-$rest}
    [[ ! $only_operands && ($typed == -* || ! $wanted) ]] && wanted=OPTION
  fi

  local candidates=()
  case $wanted in
    OPTION) for word in "${!options[@]}"; do [[ ${given[$word]-} ]] || candidates+=("$word"); done ;;
    F | FILE) compopt -o default ;;
    TOPIC) mapfile -t candidates < <(_fanfare_declared "$1" "$config" | grep -vF '*') ;;
    PATTERN) mapfile -t candidates < <(_fanfare_declared "$1" "$config") ;;
    *'|'*) IFS='|' read -ra candidates <<<"$wanted" ;;
  esac
  _fanfare_offer "$typed" "$2" "${candidates[@]}"
}

complete -F _fanfare fanfare
