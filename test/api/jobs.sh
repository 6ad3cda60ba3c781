#!/bin/sh
# Runs the API's tests in real jobs: on every component, and with limits so tight that every slow path is taken.
set -u
# shellcheck source=test/api/job.sh
. "$TENON_SOURCE_DIR/test/api/job.sh"

tasks='Scheduler.*:Tasks.*:Blocking.*:Futures.*:Procedures.*:Tour.*'
messages='Messages.*:Procedures.*:SendReceive.*:MatchingScript.*'
no_tasks='-Sleep.*:Scheduler.*:Tasks.*:Blocking.*:RandomPrograms.*:Futures.*'

job 1 '-Sleep.*' --mca scheduler_workers 3
job 2 '-Sleep.*'
job 3 '-Sleep.*' --mca barrier dissemination --mca scheduler_workers 2 --mca scheduler_steal_retries 0 --mca wait_yield_time 0
job 8 "$no_tasks" --mca barrier central
job 5 "$no_tasks" --mca barrier dissemination --mca barrier_dissemination_radix 2 --mca transport_shm_inline false
job 2 "$messages" --mca send_window 1K --mca transport_shm_ring_size 4K --mca mailbox_window 1K --mca mailbox_batch_size 64 \
    --mca transport_shm_single_copy false
job 3 "$messages" --mca send_eager_size 8 --mca send_single_copy_size 0 \
    --mca mailbox_poll_on_send true --mca mailbox_single_copy_size 0 --mca memory_backing file
job 3 "$no_tasks" --mca transport tardy --mca barrier vendor
job 2 'Collectives.*:Memory.Puts*:Memory.Ranges*:Memory.Arrays*' --mca transport plain --mca barrier older
job 3 'Collectives.*:Conformance.*:Disagreement.*' --mca coll ring --mca coll_check true --mca coll_eager_size 0 \
    --mca coll_ring_segment_size 6K --mca transport_shm_ring_size 4K --mca transport_shm_single_copy false
job 2 'Conformance.*' --mca barrier hierarchical --mca barrier_hierarchical_grouping package

job 1 "$tasks" --mca scheduler fifo --mca scheduler_workers 1
job 2 "$tasks" --mca scheduler fifo --mca scheduler_workers 3 --mca trace_file /dev/null --mca trace_event_limit 1000000000
job 3 "$tasks" --mca scheduler inline --mca scheduler_workers 2
job 2 'Blocking.*:Procedures.*:-*Stranded*' --mca task_on_main_thread true --mca scheduler_workers 1
first=100
for scheduler in fifo steal inline; do
    for workers in 1 2 4; do
        [ $scheduler != inline ] || [ $workers = 1 ] || continue
        first=$((first + 20))
        (export TENON_TEST_PROGRAMS="$first 12" &&
            job $((2 + workers % 2)) 'RandomPrograms.*' --mca scheduler $scheduler --mca scheduler_workers $workers) || status=1
    done
done
# Repeated, because only in some runs does `drain` alone order a worker's writes before the main thread's reads.
(export GTEST_REPEAT=20 && job 3 'Procedures.OneAtATimeTheyNeedNoLock*' --mca scheduler_workers 2 \
    --mca scheduler_steal_retries 0 --mca wait_yield_time 0) || status=1
for scheduler in fifo steal inline; do
    job 1 'Sleep.*' --mca scheduler $scheduler --mca scheduler_workers 2 --mca scheduler_fifo_retries 0 \
        --mca scheduler_steal_retries 0
done

job 3 'Collectives.MinAndMax*' --mca coll doubling --mca coll_instruction_set baseline
job 5 'Collectives.MinAndMax*' --mca coll hierarchical --mca coll_hierarchical_largest_group 2 --mca pacer_reproducible true

composed='UnequalBlocks.*:Objects.*:Operations.*'
job 4 "$composed" --mca coll doubling --mca transport postal
job 3 "$composed" --mca coll ring --mca coll_check true --mca coll_eager_size 0 --mca transport_shm_single_copy false
job 5 "$composed" --mca coll hierarchical --mca coll_hierarchical_largest_group 2 --mca pacer_reproducible true

# These sizes have a split that sorts, and a pacer's tree with two ranks between a leaf and the root.
job 37 'Teams.RandomSplits*:Teams.Subsets*'
job 22 'Pacer.AMismatch*:Pacer.AName*:Pacer.ALone*:Pacer.ARank*:PacerDuplicate.*'

job 3 'Pacer.*' --mca pacer fifo --mca coll ring
job 5 'Pacer.*:PacerModes.Repro*' --mca pacer_reproducible true --mca pacer_chunk_size 10001 --mca pacer_priority_window 0
job 3 'PacerModes.Repro*' --mca pacer_reproducible true --mca pacer fifo --mca coll doubling
job 3 'PacerModes.Compr*' --mca pacer_compression bf16
job 4 'PacerModes.Compr*' --mca pacer_compression fp16
job 2 'PacerModes.Compr*' --mca pacer_compression fp16 --mca pacer_compression_probability 0.5 --mca pacer_chunk_size 2K

for size in 1 2 3 5 8 16; do
    job "$size" 'Conformance.*' --mca barrier dissemination --mca coll direct
    job "$size" 'Conformance.*' --mca barrier tree --mca coll doubling
    job "$size" 'Conformance.*' --mca barrier central --mca coll ring
    job "$size" 'Conformance.*' --mca barrier hierarchical --mca barrier_hierarchical_largest_group 3 \
        --mca coll hierarchical --mca coll_hierarchical_largest_group 3
done
exit $status
