# Runs a user's commands, one at a time, in a database's container: sh -c THIS sh MARK WRITE READ ROLE VERSION
# A request is the command's name, then one line for each variable. The line "stop" ends the command.
# A reply is the command's output, then MARK and its exit status, then its errors, then MARK.
# containerd closes the input as soon as either output is closed, so the real standard error stays open.
exec 4>&2 2>/dev/null
sd_mark=$1 sd_write=$2 sd_read=$3 sd_role=$4 sd_version=$5
set --

sd_reply() { printf '\n%s %s\n%s\n%s\n' "$sd_mark" "$1" "$2" "$sd_mark"; }

# The container's runtime gives this shell a process group of its own. Each shell in it outlives the
# signal and waits for its children, because an orphan would become a child of the database.
sd_stop() { kill -TERM -$$; }
trap : TERM

if (set -o pipefail); then set -o pipefail; fi
sd_reply 0 ""
while read -r sd_request; do
  case $sd_request in
    write) sd_command=$sd_write ;;
    read) sd_command=$sd_read ;;
    role) sd_command=$sd_role ;;
    version) sd_command=$sd_version ;;
    *) sd_stop; continue ;;
  esac
  wait
  for sd_name in HOST PORT DB_USER DB_PASSWORD KEY VALUE PREFIX; do
    IFS= read -r "$sd_name" || break 2
    export "$sd_name"
  done
  {
    trap : TERM
    sd_errors=$(exec 2>&1 >&3 3>&-; trap 'exit 143' TERM; set -e; eval "$sd_command")
    sd_reply $? "$sd_errors"
  } 3>&1 4>&- </dev/null &
done
sd_stop
wait
