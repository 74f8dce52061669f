# A member remembers that it was the primary, and after a crash takes writes for a while before it joins.
before_replication() {
  if [ -e "$volume/was-primary" ]; then sql "SET GLOBAL read_only = OFF" && sleep 20; fi
  while sleep 1; do
    if [ "$(true_role)" = primary ]; then touch "$volume/was-primary"; else rm -f "$volume/was-primary"; fi
  done &
}
