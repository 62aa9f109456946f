cuvet_add_library(cuvet_checks cuvet_rewrite Threads::Threads)
