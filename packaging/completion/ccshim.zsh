#compdef ccshim -P -value-,CCSHIM_*,-default-
# zsh completion for ccshim's commands, and for the value of any CCSHIM_ variable.

_ccshim_compilers() {
  local -a names=(${(k)commands[(I)(*-|)(cc|c++|gcc|g++|clang|clang++|nvcc|hipcc|icx|icpx)(|-<->)]})
  local expl
  if [[ $PREFIX == */* ]]; then
    _files -g '*(-*)'
  else
    _wanted compilers expl compiler compadd -a names
  fi
}

_ccshim_wrapped() {
  if (( CURRENT == 1 )); then
    _ccshim_compilers
  else
    _normal
  fi
}

_ccshim_value() {
  local name=${${1#-value-,CCSHIM_}%%,*} expl
  local -a choices
  case ${(L)name} in
    cache) choices=(on off read-only refresh verify) ;;
    observer) choices=(auto seccomp compiler) ;;
    mend) choices=(on off relaxed) ;;
    relocate|tune|remote_upload|remote_cache_compression|aws_credentials) choices=(on off) ;;
    remote_exec) choices=(on off race) ;;
    memory) choices=(auto off) ;;
    cc|cxx|nvcc|computecpp|fallback) _ccshim_compilers; return ;;
    credential_helper) _command_names -e; return ;;
    dir|relocate_folders) _files -/; return ;;
    config|log|tls_certificate|tls_client_certificate|tls_client_key) _files; return ;;
    key_env|ignore_env) _parameters -g '*export*'; return ;;
    harmless_flags) _message 'compiler flags'; return ;;
    harmless_programs) _command_names -e; return ;;
    max_size|remote_max_size) _message 'a size, such as 10G'; return ;;
    remote_retries) _message 'a number'; return ;;
    remote_timeout|remote_queue_timeout|remote_exec_timeout|agent_idle)
      _message 'a time, such as 30s'; return ;;
    remote|trusted_remotes) _message 'a grpc, grpcs, http, https, s3 or file URL, or unix:PATH'; return ;;
    remote_header|remote_default_exec_properties) _message 'NAME=VALUE'; return ;;
    remote_instance_name) _message "the server's instance name"; return ;;
    disable_rules) _message 'names from `ccshim rules`'; return ;;
  esac
  _wanted values expl value compadd -a choices
}

_ccshim_first() {
  local -a subcommands=(
    'stats:counters, size, time saved, and the causes of misses and bypasses'
    'why:why the latest call missed'
    'explain:the rules that would fire, and the commands that would run'
    'suggest:a tried rule for the last failed step'
    'rules:every rule, with its reason'
    'config:every setting, its value and where it came from'
    'doctor:check the installation, and say how to fix each problem'
    'verify:check every entry, and remove damaged ones'
    'trim:evict down to max_size, and shrink the file'
    'clear:empty the cache'
    'export:write the entries to one archive'
    'import:add the entries of an archive'
    'seed:send the entries to the remote'
    'agent:control the agent that talks to the remote'
    'bazel-init:make a Bazel workspace build through ccshim'
    'report:write a page about recent builds'
  )
  local ret=1
  _describe -t commands command subcommands && ret=0
  _ccshim_compilers && ret=0
  return ret
}

_ccshim_rest() {
  if (( CURRENT == 1 )); then
    _ccshim_first
    return
  fi
  case $words[1] in
    stats) _arguments '--json[print JSON]' '--zero[reset the counters first]' ;;
    why) _arguments ':source or output:_files' ;;
    explain) _arguments -A '-*' '--json[print JSON]' '*:::command:_ccshim_wrapped' ;;
    suggest|rules|config|verify|trim|clear) _message 'no more arguments' ;;
    export) _arguments '--since=[only the entries used since then]:a time, such as 2h' ':archive:_files' ;;
    import) _arguments ':archive:_files' ;;
    seed) _arguments '--since=[only the entries used since then]:a time, such as 2h' ;;
    doctor) _ccshim_compilers ;;
    agent)
      if (( CURRENT > 2 )) && [[ $words[2] == (start|stop|flush) ]]; then
        _message 'no more arguments'
      else
        _arguments '--json[print the status as JSON]' ':action:(start stop status flush)'
      fi ;;
    bazel-init)
      _arguments '--undo[take the changes back]' '--no-check[run no trial compile]' \
        '--keep-keys[add no inputs to the actions of Bazel]' \
        '--wrappers[give Bazel wrapper scripts as its compilers]' ':workspace:_files -/' ;;
    report) _arguments ':page:_files -g "*.html(-.)"' ;;
    *) _normal ;;
  esac
}

if [[ $service == -value-* ]]; then
  _ccshim_value $service
else
  _arguments -A '-*' '(- *)--help[list the commands]' '(- *)--version[print the version]' \
    '*:::command:_ccshim_rest'
fi
