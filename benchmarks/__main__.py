"""`python -m benchmarks`. The sections are listed in sections.py."""

import sys

if sys.argv[1:2] == ["gpu"]:  # it runs where the other sections' imports are not installed
    from benchmarks.gpu.main import main
else:
    from benchmarks.sections import main

main()
