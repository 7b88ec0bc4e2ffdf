page_source = custom_target(
  'page',
  input: files(
    'page.html', 'style.css', 'address.js', 'data.js', 'dom.js', 'figures.js', 'flame.js',
    'inspector.js', 'main.js', 'neighbours.js', 'painting.js', 'processes.js', 'rows.js', 'show.js',
    'span_fields.js', 'state.js', 'subjects.js', 'summary.js', 'surface.js', 'svg.js', 'table.js',
    'tables.js', 'timeline.js', 'tree.js'),
  output: 'page.c',
  command: [find_program('python3'), files('../tools/embed.py'), '@OUTPUT@', '@INPUT@'])
