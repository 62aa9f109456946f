"""For each line of input, prints the seconds that it takes to run /bin/true COUNT times."""

import subprocess
import sys
import time

for _line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        subprocess.run(["/bin/true"], check=True)
    print(f"{time.perf_counter() - start:.9f}", flush=True)
