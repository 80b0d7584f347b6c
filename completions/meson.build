# They ask the program itself; see src/cli/complete.h.
data = get_option('datadir')
install_data('dwell.bash', rename: 'dwell', install_dir: data / 'bash-completion/completions')
install_data('dwell.fish', install_dir: data / 'fish/vendor_completions.d')
# Debian's zsh has a folder of its own for what lies under /usr.
zsh_folder = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
install_data('dwell.zsh', rename: '_dwell', install_dir: data / 'zsh' / zsh_folder)
