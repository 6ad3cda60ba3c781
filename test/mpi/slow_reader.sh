#!/usr/bin/env bash
# slow_reader.sh COMMAND...: runs it as a busy launcher would, which is late to read its standard error. The file
# `reading` appears when the reading starts, so there is none if the job was aborted before that.
exec "$@" 2> >(
    until read -r -t 0; do sleep 0.01; done
    sleep 0.3
    touch reading
    cat >&2
)
