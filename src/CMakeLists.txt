# The parts, each after those that it uses. docs/architecture.md draws them.
fairfeed_part(core SOURCES fair_share.cpp policy.cpp tree.cpp units.cpp)
