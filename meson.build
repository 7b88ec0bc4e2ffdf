project('stackfall', 'c',
        version: '0.1.0',
        license: 'MIT',
        meson_version: '>=0.61',
        default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
                          'werror=true', 'libdir=lib'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DSTACKFALL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wundef', '-Wno-missing-field-initializers',
  language: 'c')
coverage = []
if get_option('fuzz')
  coverage = ['-fsanitize=fuzzer-no-link']
  # An empty vector or view is a null pointer, to which 0 is added.
  add_project_arguments('-fno-sanitize=pointer-overflow', '-fno-sanitize-recover=all', language: 'c')
endif
sources_root = include_directories('src')
public_headers = include_directories('include')

if not get_option('record_only')
  subdir('web')
endif
subdir('src')

install_headers('include/stackfall.h')
install_man('docs/stackfall.1')
if not get_option('record_only')
  install_data('completion/stackfall.bash', rename: 'stackfall',
               install_dir: get_option('datadir') / 'bash-completion/completions')
  install_data('completion/_stackfall', install_dir: get_option('datadir') / 'zsh/site-functions')
endif

if get_option('tests')
  subdir('tests/unit')
  subdir(get_option('fuzz') ? 'tests/fuzz' : 'bench')
endif
