cuvet_add_folders(rules)
