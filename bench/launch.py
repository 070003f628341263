"""Runs a command and measures it from outside: python -I -S launch.py REPORT [--scratch] COMMAND...

Writes seconds, cpu_seconds, peak_memory and peak_scratch to REPORT as JSON, and exits as it did.
Linux counts a forking process's size into its child's peak, so this one imports next to nothing.
"""

import os
import stat
import sys
import time


def unlinked_bytes(pid: int) -> int:
    """The disk taken by open files without a name, which is what scratch files are."""
    sizes = {}
    try:
        descriptors = os.listdir(f"/proc/{pid}/fd")
    except OSError:  # It has just ended.
        return 0
    for descriptor in descriptors:
        try:
            found = os.stat(f"/proc/{pid}/fd/{descriptor}")
        except OSError:
            continue
        inherited = int(descriptor) <= 2
        if stat.S_ISREG(found.st_mode) and found.st_nlink == 0 and not inherited:
            sizes[found.st_dev, found.st_ino] = found.st_blocks * 512
    return sum(sizes.values())


def main() -> int:
    report, *command = sys.argv[1:]
    watch = command[0] == "--scratch"
    if watch:
        del command[0]

    start = time.perf_counter()
    pid = os.fork()
    if pid == 0:
        os.execvp(command[0], command)
    scratch = 0
    while not (ended := os.wait4(pid, os.WNOHANG if watch else 0))[0]:
        scratch = max(scratch, unlinked_bytes(pid))
        time.sleep(0.01)
    seconds = time.perf_counter() - start

    _, status, usage = ended
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:
        file.write(f'{{"seconds": {seconds}, "cpu_seconds": {usage.ru_utime + usage.ru_stime}, ')
        file.write(f'"peak_memory": {memory}, "peak_scratch": {scratch}}}')
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
