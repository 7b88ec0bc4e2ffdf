executable('unwinding', 'unwinding.c', include_directories: sources_root,
           dependencies: [dependency('libunwind'), dl])
shared_library('empty_handler', 'empty_handler.c', include_directories: sources_root)
