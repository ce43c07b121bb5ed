# The functions that a script may call, for bash 3.2. It gets only those that it names, and a line that ends
# in `#if WORD` only if it has that word. $at starts the names of the files of the latest request and answer.

# send USER METHOD PATH [OPTION VALUE]...
send() {
  user=$1 method=$2 path=$3 type= own=() seconds=10 sent=$at.sent
  follows= #if --follow
  cut_off= #if --cut-off
  shift 3; : >"$sent"
  while [ $# -gt 0 ]; do
    case $1 in
      -H) own+=("$2") ;;
      --json) type=application/json; printf %s "$2" >"$sent" ;; #if --json
      --type) type=$2 ;; #if --type
      --data) printf %s "$2" >"$sent" ;; #if --data
      --bytes) cat "$2" >"$sent" ;; #if --bytes
      --query) case $path in *\?*) path+="&$2" ;; *) path+="?$2" ;; esac ;; #if --query
      --timeout) seconds=$2 ;; #if --timeout
      --cut-off) seconds=$2 cut_off=1 ;; #if --cut-off
      --follow) follows=$2 ;; #if --follow
    esac; shift 2
  done
  transfer
}

# Of headers with one name, the last counts. `Name:` removes one.
transfer() {
  local name line seen=' ' options=() headers=("X-User: $user" "Content-Type:${type:+ $type}" Expect:)
  while IFS=$'\t' read -r name line; do [ "$name" != "$user" ] || headers+=("$line"); done <"$tmp/headers" #if header
  add_cookies #if cookies
  for line in "${headers[@]}" "${own[@]}"; do options=("$line" "${options[@]}"); done
  headers=()
  for line in "${options[@]}"; do
    name=${line%%:*}
    [[ $line != *[$'\r\n']* ]] || stop "$name would have a line break"
    [ "$line" != "$name: " ] || line="$name;"
    [[ $seen == *" $name "* ]] || headers=(-H "$line" "${headers[@]}")
    seen+="$name "
  done
  options=(-X "$method")
  [ "$method" != HEAD ] || options=(--head) #if HEAD
  if [[ -s $sent || ! $method =~ ^(GET|HEAD|OPTIONS|TRACE)$ ]]; then options+=(--data-binary "@$sent"); fi
  options+=("${tls[@]}") #if tls
  [ -z "$held" ] || { options+=(--config -); : >"$at.ready"; } #if race
  : >"$at.head"; : >"$at.body"
  line=$(curl -q -sS --noproxy '*' --http1.1 --globoff --path-as-is --compressed --max-time "$seconds" \
    -D "$at.head" -o "$at.body" -w '%{http_code} %{redirect_url}' "${options[@]}" "${headers[@]}" "$URL$path") ||
    [ "$?$cut_off" = 281 ] || #if --cut-off
    stop "$user's $method $path got no whole answer"
  status=${line%% *}
  echo "$status $user $method $path"
  keep_cookies #if cookies
  [ -z "$follows" ] || redirect "${line#* }" #if --follow
}

stop() { echo "Stopped: $1." >&2; exit 1; }

note() { echo "Not as the plan: $1." >&2; }

# header USER 'NAME: VALUE': the user sends it from now on.
header() {
  [[ $1$2 != *[$'\r\n']* ]] || stop "a header would have a line break"
  printf '%s\t%s\n' "$1" "$2" >>"$tmp/headers"
}

status_is() { local each; for each; do [[ $status != ${each//x/?} ]] || return 0; done; return 1; }

require() { status_is "$@" || stop "the step requires $*, and got $status"; }

# Prints the answer's body, after the headers that are named.
show() {
  local name
  { for name; do grep -iF -- "$name:" "$at.head"; done; cat "$at.body"; echo; } |
    LC_ALL=C tr -d '\000-\010\013-\037\177' | LC_ALL=C sed '/^$/d; s/^/    /'
}

# Runs a jq filter on the answer.
ask() {
  jq -nc --rawfile head "$at.head" --rawfile text "$at.body" '
    def fields($name): $head | splits("\r?\n") | capture("^(?<k>[^:]+):\\s*(?<v>.*?)\\s*$") #if fields
      | select(.k | ascii_downcase == $name).v; #if fields
    def first_match($pattern): match($pattern) | (.captures[0] // .).string | values; #if first_match
    def unrounded: if any(.. | numbers; fabs >= 9007199254740992) and (9007199254740993 | tojson | endswith("2"))
      then error("a number is too long for jq before 1.7") else . end;
    [try ($text | fromjson) catch $text][0] | '"$1"
}

# take NAME FILTER: extracts a value from the answer.
take() {
  local found
  found=$(ask "[($2)?] | if length > 1 then . else .[0] end | unrounded") || stop "{$1} cannot be extracted"
  assign "$1" "$found"
}

# assign NAME JSON: $v_NAME is the value as text, and $json_NAME keeps its type.
assign() {
  local text=$2.
  unset "v_$1" "json_$1"
  case ${2:-null} in
    null) return ;;
    \"*\\u0000*) stop "{$1} has a NUL, which bash cannot hold" ;;
    \"*) text=$(printf %s "$2" | jq -j '. + "."') ;;
  esac
  printf -v "v_$1" %s "${text%.}"; printf -v "json_$1" %s "$2"
}

has() { local each; for each; do each=json_$each; [ -n "${!each}" ] || return 1; done; }

needs() { has "$1" || stop "{$1} has no value, since its extraction found nothing"; }

# escape KEPT TEXT: percent-encodes all but the characters that are kept.
escape() {
  local LC_ALL=C n byte
  for ((n = 0; n < ${#2}; n++)); do
    printf -v byte %d "'${2:n:1}"
    if [[ ${2:n:1} == $1 ]]; then printf %s "${2:n:1}"; else printf %%%02X $((byte & 255)); fi
  done
}

in_path() { escape '[$-~!]' "$1"; }

in_query() { escape '[A-Za-z0-9_.~-]' "$1"; }

in_form() { local text; text=$(in_query "$1"); printf %s "${text//\%20/+}"; }

in_json() { printf %s "$1" | jq -Rsj 'tojson[1:-1]'; }

in_part_name() { printf %s "$1" | jq -Rsj 'gsub("\""; "%22") | gsub("\r"; "%0D") | gsub("\n"; "%0A")'; }

random_hex() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

new_uuid() { local h; h=$(random_hex); echo "${h:0:8}-${h:8:4}-4${h:13:3}-a${h:17:3}-${h:20}"; }

renew_unique() {
  unique=g$(random_hex); unique=${unique:0:12}
  round_uuid=$(new_uuid) #if round_uuid
  unique_lower=$(random_hex | tr 0-9 g-p | cut -c1-8) #if unique_lower
  unique_upper=$(echo "$unique_lower" | tr a-p A-P) #if unique_upper
  unique_number=$((100000000 + 16#${unique:1} % 900000000)) #if unique_number
  printf -v unique_month %d-%02d $((2100 + 16#${unique:1} / 12 % 7800)) $((1 + 16#${unique:1} % 12)) #if unique_month
}

# poll SECONDS PAUSE FILTER STATUS...: sends the request again until its answer fits.
poll() {
  local end=$((SECONDS + $1)) pause=$2 filter=$3 attempts=1
  shift 3
  until status_is "$@" && [ "$(ask "try ($filter) catch false")" = true ]; do
    [ $SECONDS -le $end ] || stop "no answer to $method $path fitted in time"
    sleep "$pause"; transfer >/dev/null; attempts=$((attempts + 1))
  done
  echo "$status after $attempts attempt(s)"
}

# Sets $located to the path of a URL, if that is on the service.
on_service() {
  local each
  for each in "${URLS[@]}"; do
    case $1/ in "$each"/*) located=${1:${#each}}; located=${located:-/}; return ;; esac
  done
  return 1
}

# locate BASE LINK: sets $located to the path for a link that the service gave.
locate() {
  case $2 in
    "$1" | "$1"[/?]*) located=$2 ;;
    /*) located=$1$2 ;;
    *) located= ;;
  esac
  [[ $2 == /* ]] || on_service "$2" || stop "the link $2 is not on the service"
}

# curl's own --location would leave the service, and keep a method that should become GET.
redirect() {
  local follows=$((follows - 1)) method=$method path type=$type sent=$sent own=("${own[@]}")
  [ "$follows" -ge 0 ] && status_is 301 302 303 307 308 && on_service "${1%%#*}" || return 0
  if [[ $status$method == 30[12]POST || ($status == 303 && $method != HEAD) ]]; then
    method=GET type= sent=/dev/null own+=(Content-Type:)
  fi
  path=$located; transfer
}

# Not curl's own jar, which racers would overwrite, and which is for one host.
keep_cookies() {
  grep -qi '^set-cookie:' "$at.head" || return 0
  user=$user path=${path%%\?*} ask 'fields("set-cookie") | [splits("\\s*;\\s*")] as [$pair] | (
    [splits("\\s*;\\s*")][1:] | map(capture("(?<key>[^=]+)=(?<value>.*)") | .key |= ascii_downcase) | from_entries) |
    {user: env.user, $pair, path: (.path // (env.path | sub("/[^/]*$"; "")) | rtrimstr("/")), end: (
      (now + (.["max-age"] | tonumber))? // (.expires | gsub("-"; " ") | strptime("%a, %d %b %Y %T GMT") | mktime)?
      // 1e12)}' >>"$tmp/jar"
}

add_cookies() {
  local line given=
  [ -s "$tmp/jar" ] || return 0
  for line in "${headers[@]}"; do [[ $line != cookie:* ]] || given=${line#*: }; done
  line=$(user=$user path=${path%%\?*}/ given=$given jq -rs 'def by_name: INDEX(.pair | split("=")[0]);
    map(select(.user == env.user and (.path as $folder | env.path | startswith($folder + "/"))))
    | [INDEX([.path, (.pair | split("=")[0])])[] | select(.end > now)] | sort_by(.path)
    | [{pair: env.given | splits("; *") | select(. != "")}] + . | [by_name[].pair] | join("; ")' "$tmp/jar")
  [ -z "$line" ] || headers+=("Cookie: $line")
}

# race LANE:COPY...: each `held` curl starts up and waits on a pipe, whose end releases them all.
race() {
  local dir each racer=0
  dir=$(mktemp -d "$tmp/XXXXXX")
  { for each; do until [ -e "$dir/$each.ready" ]; do sleep 0.02; done; done; sleep 0.3; } | {
    for each; do
      (
        at=$dir/$each copy=${each#*:}
        URL=${URLS[(racer + round) % ${#URLS[@]}]} #if URL_2
        exec < <(read -r <&3; sleep "${delays[racer]:-0}") #if delays
        ("${each%:*}") >"$at.out" || : >"$dir/stopped"
        : >"$at.ready"
      ) <&3 &
      racer=$((racer + 1))
    done; wait
  } 3<&0
  for each; do cat "$dir/$each.out"; done
  for each in "$dir"/*.value.*; do assign "${each##*.}" null; done #if hand_over
  for ((racer = $#; racer > 0; racer--)); do take_over "$dir/${!racer}"; done #if hand_over
  [ ! -e "$dir/stopped" ] || stop "a lane did not reach its end"
}

hand_over() { local name each; for name; do each=json_$name; printf %s "${!each}" >"$at.value.$name"; done; }

take_over() { local file; for file in "$1".value.*; do [ ! -s "$file" ] || assign "${file##*.}" "$(<"$file")"; done; }

# load FUNCTION WORKERS ITERATIONS SECONDS PAUSE: counts the statuses. A limit of 0 is none.
load() {
  local copy iteration end=$((SECONDS + $4))
  for ((copy = 0; copy < $2; copy++)); do
    (
      at=$tmp/worker$copy
      URL=${URLS[(copy + round) % ${#URLS[@]}]} #if URL_2
      for ((iteration = copy; $3 ? iteration < $3 : SECONDS <= end; iteration += $2)); do
        [ "$5" = 0 ] || sleep "$5" &
        ("$1"); wait
      done
    ) &
  done | cut -d' ' -f1 | sort | uniq -c | sed 's/^ *\([0-9]*\)/\1 x/'
}
