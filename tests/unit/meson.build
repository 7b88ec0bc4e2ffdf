unit_dependencies = [reader, dependency('cmocka'), dependency('threads')]
foreach name : ['account', 'base', 'cfi', 'class_file', 'journal', 'ledger']
  executable('test_' + name, 'test_' + name + '.c', account_sources, class_file_sources,
             dependencies: unit_dependencies)
endforeach

executable('stepper', 'stepper.c', '../../src/agent/arch/x86_64.c', dependencies: reader)
