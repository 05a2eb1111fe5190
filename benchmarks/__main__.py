"""`python -m benchmarks`. The sections are listed in sections.py."""

from benchmarks.sections import main

main()
