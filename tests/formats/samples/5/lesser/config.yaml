approvals: {mode: manual, unattended: park}
learning: {enabled: false}
auxiliary: {title_generation: {enabled: false}}
desk: {allowed_users: [ann, bob, cy]}
