"""Print, as JSON, the best assignment that toulbar2 finds for a UAI file. Arguments: the file, a search, seconds."""

import json
import sys

import pytoulbar2

SEARCHES = {"tree": {"vac": 1}, "neighbourhoods": {"vac": 1, "vns": -4}}

if __name__ == "__main__":
    path, search, seconds = sys.argv[1:]
    problem = pytoulbar2.CFN(**SEARCHES[search])
    problem.Read(path)
    found = problem.Solve(timeLimit=int(seconds))
    print(json.dumps(found and found[0]))
