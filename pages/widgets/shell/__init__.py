"""What every page stands in: navigation, sidebar, links, theme and dialogs."""
