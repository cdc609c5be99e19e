# Bash completion for gcomp. The options come from its --help.

_gcomp() {
  local word=${COMP_WORDS[COMP_CWORD]} command=() choices=
  case ${COMP_WORDS[1]} in
  run | check | bench | inspect) command=("${COMP_WORDS[1]}") ;;
  esac
  case ${COMP_WORDS[COMP_CWORD - 1]} in
  --emit) choices="obj so asm llvm mlir json dot" ;;
  --target)
    choices="x86_64-linux-gnu aarch64-linux-gnu armv7a-linux-gnueabihf
      x86_64-pc-windows-msvc x86_64-w64-windows-gnu aarch64-pc-windows-msvc
      arm64-apple-macos11 x86_64-apple-macos11 arm64-apple-ios14
      aarch64-linux-android24 thumbv7em-none-eabihf"
    ;;
  --cpu) choices="native portable x86-64 x86-64-v2 x86-64-v3 x86-64-v4 generic" ;;
  --precision) choices="f32 bf16 int8 int4" ;;
  *)
    if [[ $word == -* ]]; then
      choices=$("$1" "${command[@]}" --help |
        sed -n 's/^  \(-[^ ]*\).*/\1/p' | tr , ' ')
    elif [ "$COMP_CWORD" = 1 ]; then
      choices="run check bench inspect"
      mapfile -t COMPREPLY < <(compgen -f -- "$word")
    fi
    ;;
  esac
  mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -o filenames -F _gcomp gcomp
