"""What a person does with finished steps: accept, reject, recheck and commit them."""
