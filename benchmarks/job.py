"""One side of one comparison: `job.py MODULE.FUNCTION ARGUMENTS`, with the arguments in JSON.

`run.py` starts this afresh for each, so no side warms another or pays for its imports. A job
returns its timings in `seconds`, and whatever shows the quality that it reached.
"""

import json
import pkgutil
import sys
import warnings

from timing import peak

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    report = pkgutil.resolve_name(sys.argv[1])(**json.loads(sys.argv[2]))
    print(json.dumps({"MB": peak()} | report, default=float))
