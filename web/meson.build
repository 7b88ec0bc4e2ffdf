page_source = custom_target(
  'page',
  input: files(
    'page.html', 'style.css', 'data.js', 'dom.js', 'figures.js', 'flame.js', 'inspector.js',
    'main.js', 'painting.js', 'rows.js', 'state.js', 'summary.js', 'surface.js', 'tables.js',
    'timeline.js', 'tree.js'),
  output: 'page.c',
  command: [find_program('python3'), files('../tools/embed.py'), '@OUTPUT@', '@INPUT@'])
