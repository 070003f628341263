"""How headrace and its peers speed up with more cores. Each run is pinned to that many cores."""

import argparse
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from arrays import Bench, is_installed, reencode_methods
from inputs import workload_folder
from measure import GIB, note
from report import Table, format_ratio, format_time
from rows import HEADRACE, PEERS, Copy, Peer, Row, make_rows
from workloads import scaled

# So that the limit leaves room for every thread.
MEMORY = GIB


def make_jobs(scale: float) -> dict[str, Row]:
    rows = make_rows(scale)

    def changed(name: str, share: float = 1, one_shard: bool = False) -> Row:
        job = rows[name].job
        assert isinstance(job, Copy)
        job = replace(job, memory=MEMORY)
        if share < 1:
            job = replace(job, shards=(64 * scaled(8, share * scale), *job.shards[1:]))
        if one_shard:
            job = replace(job, shards=(512, 1536, 1536), block=(512, 1536, 1536))
        return replace(rows[name], job=job, scale=share)

    return {
        "`planes`": changed("planes"),
        # All of it would take the peers as long as the other jobs together.
        "a quarter of `planes-zstd`": changed("planes-zstd", share=0.25),
        "`planes` into one shard": changed("planes", one_shard=True),
        "`rechunk`": changed("rechunk"),
        "`write-all`": rows["write-all"],
        "`read-all`": rows["read-all"],
    }


def fastest(bench: Bench, contender: Peer) -> float:
    """The seconds of the contender's best settings for this number of threads."""
    job, threads, times = bench.row.job, bench.args.threads, []
    methods, in_flight = [""], [2]
    if contender.tool == "zarrs_reencode":
        methods = reencode_methods(threads)
    elif contender is not HEADRACE and isinstance(job, Copy) and job.block[1:] == (1024, 1024):
        # These jobs have four blocks. The others have one, within which a peer works in parallel.
        in_flight = [1, 2] if threads == 1 else [2, 4]
    for method in methods:
        for count in in_flight:
            bench.methods[contender.tool] = method
            if isinstance(job, Copy):
                bench.row = replace(bench.row, job=replace(job, blocks_in_flight=count))
            run = bench.run(contender)
            times.append(run.seconds)
            who = f"{contender.label} {method}".strip() + f", {count} blocks" * (len(in_flight) > 1)
            note(f"{bench.name} on {threads}: {who}: {run.seconds:.4g} s")
    return min(times)


def study(args: argparse.Namespace) -> Table:
    """It has a third of the rounds of a row."""
    jobs, cores = make_jobs(args.scale), sorted(os.sched_getaffinity(0))[: args.threads]
    counts = sorted({len(cores), *(1 << power for power in range(len(cores).bit_length()))})
    peers = [PEERS[name] for name in ("ts", "zarrs", "reencode") if is_installed(PEERS[name])]
    with ThreadPoolExecutor(len(cores)) as pool:
        inputs = {(row.workload, row.scale * args.scale) for row in jobs.values()}
        list(pool.map(lambda each: workload_folder(args.data, *each), inputs))

    table: Table = [("job", "cores", "time", "gain over one core", *(p.label for p in peers))]
    for name, row in jobs.items():
        bench, alone = Bench(name, row, args), 0.0
        racing = [peer for peer in peers if peer in map(PEERS.get, row.peers)]
        for count in counts:
            bench.args = argparse.Namespace(**{**vars(args), "threads": count})
            bench.cores = cores[:count]
            rounds = [
                {who.label: fastest(bench, who) for who in (HEADRACE, *racing)}
                for _ in range(max(1, args.repeats // 3))
            ]
            ours = statistics.median(times[HEADRACE.label] for times in rounds)
            alone = alone or ours
            cells = dict.fromkeys((peer.label for peer in peers), "")
            for label in (peer.label for peer in racing):
                theirs = statistics.median(times[label] for times in rounds)
                ratio = statistics.median(times[label] / times[HEADRACE.label] for times in rounds)
                cells[label] = f"{format_time(theirs)} (**{format_ratio(ratio)}**)"
            gain = format_ratio(alone / ours)
            table.append((name, str(count), format_time(ours), gain, *cells.values()))
    return table
