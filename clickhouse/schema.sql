-- The table for `dwell events --flat`. A column that an event's type lacks is 0 or empty.
-- `dwell events --help` lists each type's columns, and docs/fleets.md has queries.
CREATE TABLE IF NOT EXISTS dwell_events
(
    -- Every row. A recording is known by its host and its start.
    host String,
    start_unix_ns UInt64,
    time_ns UInt64,
    time DateTime MATERIALIZED toDateTime(intDiv(start_unix_ns + time_ns, 1000000000)),
    type String,
    pid UInt32,
    tid UInt32,
    cpu Nullable(UInt32),
    comm String,
    label String,
    cgroup String,

    -- Innermost first.
    stack Nested(function String, module String, offset UInt64, file String, line UInt32),
    incomplete UInt8,
    incomplete_reason String,

    -- Of several types
    name String,
    path String,
    address String,
    call String,
    operation String,
    duration_ns UInt64,
    since_ns UInt64,
    size_bytes UInt64,
    result Int64,

    -- Samples; the last three are for imported ones
    period_ns UInt64,
    quantity String,
    weight UInt64,
    samples UInt64,

    -- Threads, processes and mappings
    process UInt32,
    parent UInt32,
    creator UInt32,
    existing UInt8,
    kernel_thread UInt8,
    started_ns UInt64,
    cpu_ns UInt64,
    executable String,
    args String,
    code UInt64,
    signal UInt64,
    `left` UInt8,
    lacks_status UInt8,
    file_offset UInt64,
    new_address String,
    new_size_bytes UInt64,

    -- Losses
    lost_type String,
    count UInt64,
    skipped UInt8,

    -- Scheduling
    state String,
    preempted UInt8,
    partial UInt8,
    inferred UInt8,
    wait_kind String,
    wait_name String,
    wait_object String,
    wait_global Nested(function String, module String, offset UInt64, file String, line UInt32),
    wait_stack Nested(function String, module String, offset UInt64, file String, line UInt32),
    waker_kind String,
    waker UInt32,
    waker_pid UInt32,
    waker_name String,
    delivery_ns UInt64,
    ready String,
    holder UInt32,
    from_cpu UInt32,
    to_cpu UInt32,
    idle_ns UInt64,

    -- Syscalls and files
    off_cpu_ns UInt64,
    extent String,
    second_path String,
    arg1 Int64,
    arg2 Int64,
    arg3 Int64,
    arg4 Int64,
    arg5 Int64,
    arg6 Int64,
    bytes UInt64,

    -- Page faults
    write UInt8,
    major UInt8,
    in_kernel UInt8,
    mapping String,
    mapping_start String,

    -- Block I/O
    device String,
    offset_bytes UInt64,
    error UInt64,
    queue_ns UInt64,
    device_ns UInt64,
    merges UInt64,
    split UInt8,
    origin String,
    origin_pid UInt32,
    origin_name String,
    unfinished UInt8,

    -- Memory
    allocator String,
    block UInt64,
    cache String,

    -- Markers
    kind String,
    value Int64,
    span UInt64,
    began_ns UInt64,
    script UInt32
)
ENGINE = MergeTree
PARTITION BY toYYYYMMDD(time)
ORDER BY (type, host, start_unix_ns, time_ns)
