cuvet_add_folders(debuginfo kernels run report gate cli)
