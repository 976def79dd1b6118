"""Sphinx settings. The source folder is the repository, so links work on a git host too."""

import re

from mmsgg import __version__

project, release = 'mmsgg', __version__
extensions = ['myst_parser', 'sphinx.ext.autodoc', 'sphinx.ext.napoleon']

root_doc = 'docs/index'
include_patterns = ['docs/**', 'CONTRIBUTING.md', 'configs/**/README.md', 'projects/**README.md']
exclude_patterns = ['.*', 'build', 'data', 'mmsgg', 'work_dirs']
myst_heading_anchors = 3

default_role = 'literal'
autodoc_default_options = {'members': True, 'show-inheritance': True}
autodoc_member_order = 'bysource'
autodoc_inherit_docstrings = False
autodoc_typehints = 'signature'
napoleon_use_ivar = True
napoleon_custom_sections = [('Outputs', 'params_style')]
add_module_names = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = 'hide'

html_theme = 'furo'
html_title = f'mmsgg {release}'
html_show_copyright = html_copy_source = False


def add_navigation(app, docname, source):
    """Make a sidebar group of each section of the index, from the links that begin its rows."""
    if docname != root_doc:
        return
    for caption, section in re.findall(r'^## (.+)\n((?:(?!## ).*\n)*)', source[0], re.MULTILINE):
        pages = '\n'.join(re.findall(r'^\| \[.+?\]\((.+?)\)', section, re.MULTILINE))
        source[0] += f'\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n'


def setup(app):
    app.connect('source-read', add_navigation)
