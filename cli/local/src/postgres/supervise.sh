# Runs the server named by the arguments, and shuts it down when standard input closes.
# The kernel closes that pipe however the parent ends, even by SIGKILL.

exec 3<&0 </dev/null
"$@" 3<&- &
server=$!

# A server that has only just started still ignores the signal, so it is repeated.
{
    read -r _ <&3
    while kill -INT "$server"; do sleep 1; done
} >/dev/null 2>&1 &
watcher=$!

wait "$server"
status=$?
kill "$watcher" 2>/dev/null
wait "$watcher" 2>/dev/null
exit "$status"
